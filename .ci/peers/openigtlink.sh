# The OpenIGTLink bridge is tested against a client built on the protocol's own library.
apt-get install -y -qq --no-install-recommends g++ libopenigtlink-dev
