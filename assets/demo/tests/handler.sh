# sh tests/handler.sh ROUTE
route=$1

expect() {
    answer=$(sh app/serve.sh "$route" "$1")
    [ "$answer" = "$2" ] && return
    echo "GET /$route with token '$1'"
    echo "  expected: $2"
    echo "  got:      $answer"
    exit 1
}

expect "" "401 token required"
expect secret "200 $route"
