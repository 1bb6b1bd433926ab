#version 450

layout(constant_id = 0) const uint salt = 0u;
layout(push_constant) uniform Draw {
  uint loops;
  uint seed;
};
layout(location = 0) out vec4 colour;

#define TIMES4(code) code code code code
#define TIMES2048(code) TIMES4(TIMES4(TIMES4(TIMES4(TIMES4(code code)))))

// The long part folds to a constant. Its cost thus falls where the pipeline is created, even in a
// driver that generates machine code at the first draw.
void main() {
  uint x = 1u;
  TIMES2048(x = (x ^ (x >> 15)) * 2246822519u + 1u;)
  x *= uint(gl_FragCoord.x) + 128u * uint(gl_FragCoord.y);
  if (seed == salt) x = 0u;
  colour = vec4((uvec4(x) >> uvec4(28, 29, 30, 31)) & 1u);
}
