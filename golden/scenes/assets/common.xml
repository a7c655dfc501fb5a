<mujocoinclude>
  <compiler angle="degree" texturedir="assets" meshdir="assets"/>
  <!-- Scenes are posed, never stepped: a joint's range is the span of its poses. -->
  <option><flag contact="disable" constraint="disable"/></option>
  <size njmax="1" nconmax="1"/>
  <!-- Stated, because the clipping planes and shadows scale with it and its default has changed. -->
  <statistic extent="4" center="0 0 .5"/>
  <default>
    <joint limited="true"/>
    <geom contype="0" conaffinity="0"/>
    <material specular="0" shininess="0"/>
  </default>
  <visual>
    <global offwidth="160" offheight="120"/>
    <headlight ambient=".55 .55 .55" diffuse=".15 .15 .15" specular="0 0 0"/>
    <map znear=".05" zfar="10"/>
  </visual>
</mujocoinclude>
