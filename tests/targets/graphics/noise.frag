#version 450

layout(push_constant) uniform Draw {
  uint loops;
  uint seed;
};
layout(location = 0) out vec4 colour;

// Each channel is 0 or 1, which makes the blend an exact exclusive or on every device.
void main() {
  uint x = uint(gl_FragCoord.x) + 128u * uint(gl_FragCoord.y) + 16384u * seed;
  for (uint i = 0u; i < loops; ++i) x = (x ^ (x >> 15)) * 2246822519u + i;
  colour = vec4((uvec4(x) >> uvec4(28, 29, 30, 31)) & 1u);
}
