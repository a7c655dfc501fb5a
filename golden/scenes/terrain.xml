<mujoco model="terrain">
  <include file="assets/common.xml"/>
  <visual><quality shadowsize="0" offsamples="0" numslices="4" numstacks="2" numquads="1"/></visual>
  <asset>
    <texture name="sky" type="skybox" builtin="gradient" rgb1=".2 .45 .95" rgb2=".95 .8 .6" width="32" height="192"/>
    <texture name="fields" type="2d" file="fields.png"/>
    <texture name="tiles" type="2d" file="tiles.png"/>
    <texture name="stripes" type="2d" file="stripes.png"/>
    <material name="ground" texture="fields"/>
    <material name="spire" texture="tiles"/>
    <material name="crate" texture="stripes"/>
    <hfield name="hills" file="hills.png" size="3 2.5 1 .1"/>
    <mesh name="spire" file="spire.obj"/>
    <mesh name="crate" file="crate.obj"/>
  </asset>
  <worldbody>
    <light directional="true" castshadow="false" dir="-.5 .4 -1" diffuse=".45 .45 .45" specular="0 0 0"/>
    <camera name="front" pos="-.2 -2.5 1.6" xyaxes="1 0 .06 -.02 .28 1" fovy="48"/>
    <camera name="above" pos="-.9 -1.5 2.8" xyaxes="1 -.45 0 .35 .8 .65" fovy="45"/>
    <geom name="hills" type="hfield" hfield="hills" material="ground"/>
    <body pos=".55 0 1.05">
      <joint axis=".15 0 1" range="-170 170"/>
      <joint type="slide" axis="1 0 .3" range="-.25 .25"/>
      <geom name="spire" type="mesh" mesh="spire" material="spire"/>
    </body>
    <body pos="-.8 -.2 1">
      <joint axis="1 .7 .4" range="-140 140"/>
      <geom name="crate" type="mesh" mesh="crate" material="crate"/>
    </body>
    <body pos="-.1 -.9 .85">
      <joint type="slide" axis="1 0 .2" range="-.35 .35"/>
      <geom name="marker" type="box" size=".12 .1 .09" euler="20 10 30" rgba=".95 .25 .3 1"/>
    </body>
  </worldbody>
</mujoco>
