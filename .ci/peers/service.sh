# promtool checks the metrics; the others make the two network namespaces and the read-only install.
apt-get install -y -qq --no-install-recommends prometheus iproute2 util-linux mount
