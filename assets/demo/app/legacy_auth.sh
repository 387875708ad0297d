# The old check, which each handler calls for itself. It turns strangers away with the wrong code.
legacy_auth() {
    [ "$1" = secret ] || { echo "403 go away"; return 1; }
}
