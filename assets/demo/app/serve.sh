# Answers one request: sh app/serve.sh ROUTE [TOKEN]
# Each line of app/routes is a route, then the guard in front of it, or "-".
route=$1 token=${2-}

for library in app/legacy_auth.sh app/middleware.sh; do
    if [ -f "$library" ]; then . "./$library"; fi
done

while read -r name guard; do
    [ "$name" = "$route" ] || continue
    if [ "$guard" != - ]; then "$guard" "$token" || exit 0; fi
    . "./app/handlers/$name.sh"
    exit 0
done < app/routes
echo "404 $route"
