# Validates docker-compose.yml. The tests then run its commands as plain processes, in a private network namespace.
apt-get install -y -qq --no-install-recommends docker-compose iproute2 util-linux
