# The ROS 2 node: docker build -f deploy/docker/ros.Dockerfile -t edgereid-ros .
ARG ROS_DISTRO=humble
FROM ros:${ROS_DISTRO}-ros-base
SHELL ["/bin/bash", "-c"]
# The distribution decides the versions.
# hadolint ignore=DL3008,SC1090,SC1091
RUN --mount=target=/source apt-get update \
    && apt-get install --yes --no-install-recommends python3-venv "ros-$ROS_DISTRO-vision-msgs" \
    && rm -rf /var/lib/apt/lists/* \
    && /source/deploy/install.sh --extras fleet \
    && cp -r /source/deploy/ros2 /tmp/packages \
    && source "/opt/ros/$ROS_DISTRO/setup.bash" \
    && /opt/edgereid/bin/python -m colcon --log-base /tmp/log build --base-paths /tmp/packages \
        --build-base /tmp/build --install-base /opt/edgereid-ros \
    && useradd --uid 1500 --create-home robot
USER 1500
ENTRYPOINT ["/bin/bash", "-c", "source /opt/edgereid-ros/setup.bash && exec ros2 launch edgereid_ros edgereid.launch.xml \"$@\"", "--"]
