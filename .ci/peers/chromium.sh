# The monitor page is tested in a real browser.
apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core
