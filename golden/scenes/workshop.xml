<mujoco model="workshop">
  <include file="assets/common.xml"/>
  <visual><quality shadowsize="1024" offsamples="0" numslices="4" numstacks="2" numquads="1"/></visual>
  <asset>
    <texture name="tiles" type="2d" file="tiles.png"/>
    <texture name="stripes" type="2d" file="stripes.png"/>
    <texture name="rings" type="2d" file="rings.png"/>
    <material name="floor" texture="tiles"/>
    <material name="wall" texture="stripes"/>
    <material name="anvil" texture="rings"/>
    <mesh name="anvil" file="anvil.obj"/>
    <mesh name="wedge" file="wedge.obj"/>
    <mesh name="floor" file="floor.obj"/>
    <mesh name="wall" file="wall.obj"/>
  </asset>
  <worldbody>
    <light pos="-1.2 -1.6 3.4" dir=".3 .5 -1" cutoff="70" exponent="0" diffuse=".45 .45 .45" specular="0 0 0"/>
    <camera name="front" pos=".25 -2.3 1.6" euler="62 0 0" fovy="45"/>
    <camera name="side" pos="1.3 -1.5 2.1" xyaxes="1 .55 .08 -.42 .7 .65" fovy="42"/>
    <geom name="floor" type="mesh" mesh="floor" material="floor" pos="0 0 -.1" euler="0 0 7"/>
    <geom name="wall" type="mesh" mesh="wall" material="wall" pos="-.3 1.5 1" euler="90 9 0"/>
    <!-- All float well above the floor: near contact, shadows depend on whether the driver has clip control. -->
    <body pos="-.5 0 .72">
      <joint axis=".2 .1 1" range="-150 150"/>
      <joint type="slide" axis="1 .4 0" range="-.25 .25"/>
      <geom name="anvil" type="mesh" mesh="anvil" material="anvil"/>
    </body>
    <body pos=".65 .2 .8">
      <joint axis="1 .5 .3" range="-120 120"/>
      <geom name="wedge" type="mesh" mesh="wedge" rgba=".25 .8 .35 1"/>
    </body>
    <body pos=".3 -.65 .5">
      <joint axis="0 .2 1" range="-80 80"/>
      <geom name="bar" type="box" size=".35 .07 .07" rgba=".25 .35 .95 1"/>
    </body>
  </worldbody>
</mujoco>
