<launch>
  <arg name="image" default="/camera/image_raw" description="A topic of Image or CompressedImage."/>
  <arg name="camera_info" default="/camera/camera_info"/>
  <arg name="depth" default="/camera/aligned_depth_to_color/image_raw"/>
  <arg name="parameters" default="$(find-pkg-share edgereid_ros)/config/edgereid.yaml"/>

  <node pkg="edgereid_ros" exec="node" name="edgereid" output="screen">
    <param from="$(var parameters)"/>
    <remap from="image" to="$(var image)"/>
    <remap from="camera_info" to="$(var camera_info)"/>
    <remap from="depth" to="$(var depth)"/>
  </node>
</launch>
