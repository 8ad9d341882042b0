# start.sh ROLE|migrate: gives a container of compose.yaml the keys that it needs, and starts it.
set -eu
case $1 in
  migrate | tools | conversations | billing) export DATABASE_URL="postgres://caravan:$(cat /keys/postgres)@postgres/caravan" ;;
esac
case $1 in
  migrate) exec caravan migrate ;;
  billing) export CARAVAN_BOOTSTRAP_KEY="$(cat /keys/bootstrap)" ;;
  tools) export CARAVAN_TOKEN_KEY="$(cat /keys/token)" ;;
  orchestrator) export CARAVAN_ADVERTISE_URL="http://$(hostname -i | cut -d ' ' -f 1):8080" ;;
esac
export CARAVAN_MESH_KEY="$(cat /keys/mesh)" CARAVAN_METRICS_KEY="$(cat /keys/metrics)"
[ "$HAS_MODEL" ] || set -- "$1" --simulators=http://simulators:8080
exec caravan serve "$@" --listen=0.0.0.0:8080 --project=/project
