# What the C++ client needs to build.
apt-get install -y -qq --no-install-recommends cmake g++ make libzmq3-dev libmsgpack-cxx-dev
