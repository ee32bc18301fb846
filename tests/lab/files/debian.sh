#!/bin/sh
# Writes the tar file $1: a Debian with the servers that it packages, which every image but kbheal's is built on.
set -eu

export PATRONI_PACKAGES='patroni==4.0.4 ydiff==1.3'
servers=postgresql-15,pgbouncer,redis-server,etcd-server,etcd-client
for_patroni=python3,python3-click,python3-dateutil,python3-prettytable,python3-psutil,python3-psycopg2,python3-urllib3,python3-yaml
for_scripts=curl,dumb-init,git,jq,netcat-openbsd,openssl,procps,runit,socat,zstd

# The group 103 is the addon's fsGroup, without which Patroni cannot read its token. The operator's Jobs take sh for bash.
# shellcheck disable=SC2016 # mmdebstrap gives each hook the new root as $1.
mmdebstrap --variant=minbase --format=tar --skip=output/dev --include="$servers,$for_patroni,$for_scripts" \
  --aptopt="$(apt-config dump Acquire | grep -i -e '::Check-' -e '::Proxy ' || echo 'Acquire::Retries "3";')" \
  --dpkgopt=force-confold \
  --essential-hook='mkdir "$1/etc/postgresql-common"' \
  --essential-hook='echo "create_main_cluster = false" > "$1/etc/postgresql-common/createcluster.conf"' \
  --customize-hook='python3 -m pip install --no-deps --target "$1/usr/lib/python3/dist-packages" $PATRONI_PACKAGES' \
  --customize-hook='chroot "$1" groupmod --non-unique --gid 103 postgres' \
  --customize-hook='chroot "$1" usermod --home /home/postgres postgres' \
  --customize-hook='chroot "$1" install -d -o postgres -g postgres /home/postgres /config' \
  --customize-hook='chroot "$1" useradd --system mysql && chroot "$1" useradd --system rabbitmq' \
  --customize-hook='ln -sf bash "$1/usr/bin/sh"' \
  bookworm "$1"
