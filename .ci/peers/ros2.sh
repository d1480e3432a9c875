# The ROS 2 bridge is tested with real nodes, from an environment of their own, in a private network namespace.
apt-get install -y -qq --no-install-recommends iproute2 util-linux
[ -x /opt/forebreath-ros2/bin/pip ] || python3 -m venv /opt/forebreath-ros2
/opt/forebreath-ros2/bin/pip install --quiet --disable-pip-version-check \
  --constraint constraints.txt --requirement .ci/peers/ros2-requirements.txt
export FOREBREATH_TEST_ROS2_PYTHON=/opt/forebreath-ros2/bin/python
