# BART, the outside reference for the radial reconstruction.
apt-get install -y -qq --no-install-recommends bart
