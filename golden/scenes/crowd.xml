<mujoco model="crowd">
  <include file="assets/common.xml"/>
  <!-- MuJoCo's default quality, as in most users' models: a 4096 shadow map, 4x multisampling. -->
  <asset>
    <texture name="stripes" type="2d" file="stripes.png"/>
    <texture name="cube" type="cube" builtin="checker" rgb1=".9 .3 .3" rgb2=".95 .85 .5" width="32" height="32"/>
    <texture name="fields" type="2d" file="fields.png"/>
    <material name="floor" texture="stripes"/>
    <material name="token" texture="cube"/>
    <material name="wall" texture="fields"/>
    <mesh name="floor" file="floor.obj"/>
    <mesh name="token" file="token.obj"/>
    <mesh name="wall" file="wall.obj"/>
  </asset>
  <worldbody>
    <light directional="true" pos="1 -1 4" dir="-.35 .3 -1" diffuse=".45 .45 .45" specular="0 0 0"/>
    <camera name="front" pos="-.15 -2.3 1.8" euler="58 0 0" fovy="45"/>
    <camera name="corner" pos="-1.2 -1.5 2" xyaxes="1 -.6 0 .4 .68 .7" fovy="42"/>
    <geom name="floor" type="mesh" mesh="floor" material="floor" pos="0 0 -.1"/>
    <geom name="wall" type="mesh" mesh="wall" material="wall" pos=".5 1.6 1" euler="90 -10 0"/>
    <body pos="0 -0.60 0.25">
      <joint type="slide" axis="1 .2 0" range="-.25 .25"/>
      <joint axis="0 .1 1" range="-12 12"/>
      <geom type="sphere" size=".15" pos="-0.90 0 0.00" rgba="0.90 0.32 0.32 1"/>
      <geom type="mesh" mesh="token" material="token" pos="-0.45 0 0.06"/>
      <geom type="capsule" size=".08 .12" euler="70 20 0" pos="0.00 0 0.12" rgba="0.32 0.90 0.76 1"/>
      <geom type="box" size=".14 .1 .08" pos="0.45 0 0.00" rgba="0.40 0.32 0.90 1"/>
      <geom type="cylinder" size=".12 .1" pos="0.90 0 0.06" rgba="0.90 0.32 0.60 1"/>
    </body>
    <body pos="0 0.05 0.45">
      <joint type="slide" axis="1 .2 0" range="-.25 .25"/>
      <joint axis="0 .1 1" range="-12 12"/>
      <geom type="capsule" size=".08 .12" euler="70 20 0" pos="-0.90 0 0.00" rgba="0.32 0.90 0.58 1"/>
      <geom type="box" size=".14 .1 .08" pos="-0.45 0 0.06" rgba="0.32 0.41 0.90 1"/>
      <geom type="cylinder" size=".12 .1" pos="0.00 0 0.12" rgba="0.90 0.32 0.77 1"/>
      <geom type="ellipsoid" size=".17 .1 .12" pos="0.45 0 0.00" rgba="0.90 0.67 0.32 1"/>
      <geom type="sphere" size=".15" pos="0.90 0 0.06" rgba="0.33 0.90 0.32 1"/>
    </body>
    <body pos="0 0.70 0.65">
      <joint type="slide" axis="1 .2 0" range="-.25 .25"/>
      <joint axis="0 .1 1" range="-12 12"/>
      <geom type="cylinder" size=".12 .1" pos="-0.90 0 0.00" rgba="0.85 0.32 0.90 1"/>
      <geom type="ellipsoid" size=".17 .1 .12" pos="-0.45 0 0.06" rgba="0.90 0.49 0.32 1"/>
      <geom type="sphere" size=".15" pos="0.00 0 0.12" rgba="0.50 0.90 0.32 1"/>
      <geom type="mesh" mesh="token" material="token" pos="0.45 0 0.00"/>
      <geom type="capsule" size=".08 .12" euler="70 20 0" pos="0.90 0 0.06" rgba="0.57 0.32 0.90 1"/>
    </body>
  </worldbody>
</mujoco>
