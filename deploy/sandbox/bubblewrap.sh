#!/usr/bin/env bash
# Confines a coding agent with bubblewrap: bubblewrap.sh [--read PATH]... PROGRAM [ARGUMENT]...
# The agent sees the system's programs, its workspace (the current folder) and each PATH, and can change only its
# workspace and a /tmp of its own. The network is not confined. See docs/coding-agents.md.
set -euo pipefail

readable=(
  /usr /bin /sbin /lib /lib32 /lib64
  /etc/{alternatives,ld.so.cache,passwd,group,localtime,hosts,resolv.conf,nsswitch.conf}
  /etc/{ssl/certs,ssl/cert.pem,ssl/openssl.cnf,ca-certificates,pki/tls/certs,pki/ca-trust}
)
# Wardroom names what its stdio bridge needs, and what the agent must never see.
while IFS= read -r path; do readable+=("$path"); done <<<"${WARDROOM_SANDBOX_READ:?is set by Wardroom}"
mapfile -t private <<<"${WARDROOM_SANDBOX_PRIVATE:?is set by Wardroom}"
unset WARDROOM_SANDBOX_READ WARDROOM_SANDBOX_PRIVATE

while [[ $1 == --read ]]; do
  readable+=("$2")
  shift 2
done

mounts=()
for path in "${readable[@]}"; do
  [[ -e $path ]] || continue
  real=$(realpath -- "$path")
  # Covering a file would not do: the cover is lost when an editor replaces the file.
  for secret in "${private[@]}"; do
    if [[ $secret/ == "${real%/}"/* ]]; then
      echo "bubblewrap.sh: $path would show $secret to the agent. Move that, or --read less." >&2
      exit 126
    fi
  done
  mounts+=(--ro-bind "$real" "$path")
done

exec bwrap \
  --unshare-all --unshare-user --share-net --cap-drop ALL --new-session --die-with-parent \
  --proc /proc --dev /dev --tmpfs /tmp --dir /tmp/home --setenv HOME "${HOME:-/tmp/home}" \
  "${mounts[@]}" --bind "$PWD" "$PWD" --chdir "$PWD" --remount-ro / \
  -- "$@"
