[ -f app/middleware.sh ] || { echo "app/middleware.sh does not exist"; exit 1; }
. ./app/middleware.sh

require_token secret || { echo "a good token was refused"; exit 1; }
[ "$(require_token wrong)" = "401 token required" ] || { echo "a bad token did not get 401"; exit 1; }
