<mujoco model="gallery">
  <include file="assets/common.xml"/>
  <visual><quality shadowsize="0" offsamples="4" numslices="4" numstacks="2" numquads="1"/></visual>
  <asset>
    <texture name="rings" type="2d" file="rings.png"/>
    <texture name="fields" type="2d" file="fields.png"/>
    <material name="wall" texture="rings"/>
    <material name="plinth" texture="fields"/>
    <material name="mirror" rgba=".3 .42 .5 1" reflectance=".45"/>
    <mesh name="wall" file="wall.obj"/>
    <mesh name="plinth" file="plinth.obj"/>
    <mesh name="gem" file="gem.obj"/>
  </asset>
  <worldbody>
    <light directional="true" castshadow="false" dir=".4 .6 -1" diffuse=".4 .4 .4" specular="0 0 0"/>
    <camera name="front" pos="-.2 -2.6 1.2" euler="72 0 0" fovy="45"/>
    <camera name="low" pos="1 -2.2 .8" xyaxes="1 .35 -.07 -.02 .2 1" fovy="44"/>
    <geom name="mirror" type="plane" size="4 4 1" material="mirror"/>
    <geom name="wall" type="mesh" mesh="wall" material="wall" pos="-.4 1.3 2.01" euler="90 0 0"/>
    <body pos="-.65 0 .5">
      <joint axis="0 0 1" range="-170 170"/>
      <joint type="slide" axis="1 .3 0" range="-.2 .2"/>
      <geom name="plinth" type="mesh" mesh="plinth" material="plinth"/>
    </body>
    <body pos=".55 .1 .45">
      <joint axis="1 .3 .5" range="-130 130"/>
      <geom name="gem" type="mesh" mesh="gem" rgba=".95 .5 .15 1"/>
    </body>
    <body pos=".1 -.7 .42">
      <joint type="slide" axis="1 0 0" range="-.3 .3"/>
      <geom name="glass" type="box" size=".3 .02 .3" euler="0 12 15" rgba=".15 .9 .55 .5"/>
    </body>
  </worldbody>
</mujoco>
