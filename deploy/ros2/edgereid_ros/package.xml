<?xml version="1.0"?>
<package format="3">
  <name>edgereid_ros</name>
  <version>0.1.0</version>
  <description>Who is who in a camera's images. It needs the Python package edgereid.</description>
  <maintainer email="edgereid@example.org">edgereid</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch_xml</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>vision_msgs</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
