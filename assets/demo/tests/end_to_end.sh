[ ! -e app/legacy_auth.sh ] || { echo "the old check is still there"; exit 1; }

for handler in app/handlers/*.sh; do
    route=${handler##*/}
    sh tests/handler.sh "${route%.sh}" || exit 1
done
