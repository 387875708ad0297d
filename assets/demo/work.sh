# Stands in for the agents: sh work.sh ID... does those nodes' work.
set -eu

for step; do
    case $step in
    legacy) # The shop as it was before the job.
        mkdir -p app/handlers
        for route in users orders cart search reviews payments products shipping invoices coupons wishlist returns; do
            printf 'legacy_auth "$token" || exit 0\necho "200 %s"\n' "$route" > "app/handlers/$route.sh"
            printf '%s -\n\n' "$route" # Lines that do not touch can be edited side by side.
        done > app/routes
        ;;
    middleware)
        cat > app/middleware.sh <<'END'
require_token() {
    [ "$1" = secret ] || { echo "401 token required"; return 1; }
}
END
        ;;
    remove-legacy)
        rm -f app/legacy_auth.sh
        ;;
    end-to-end) # A check has no work.
        ;;
    pretend:*)
        echo "# Now uses the middleware." >> "app/handlers/${step#*:}.sh"
        ;;
    touch:*)
        echo "# Newest first." >> "app/handlers/${step#*:}.sh"
        ;;
    *)
        [ -f "app/handlers/$step.sh" ] || { echo "no such node: $step" >&2; exit 2; }
        echo "echo \"200 $step\"" > "app/handlers/$step.sh"
        sed "s/^$step -\$/$step require_token/" app/routes > app/routes.new
        mv app/routes.new app/routes
        ;;
    esac
done
