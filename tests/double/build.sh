#!/bin/sh
# Builds the doubles into driver/ and runtime/ of the current folder.
#
# Like NVIDIA's, the libraries have no debug information, show only their entry points, and call
# their own functions directly, so that preloading a name doesn't catch those calls.
set -eu
here=$(dirname "$(readlink -f "$0")")
compile() {
  g++ -std=c++17 -O1 -fno-optimize-sibling-calls -fPIC -pthread -Wall -Wextra -Werror -I"$here/include" "$@"
}
link() {
  name=$1 exports=$2
  shift 2
  echo "$exports" >exports.map
  compile -shared -s -Wl,-Bsymbolic,-z,defs,--version-script=exports.map,-soname,"${name#*/}" -o "$name" "$@"
  ln -s "${name#*/}" "${name%.*}"
}
mkdir driver runtime

# One translation unit, since the standard headers are most of the compiler's work.
for source in "$here"/driver/*.cc; do echo "#include \"$source\""; done >driver.cc
link driver/libcuda.so.1 '{ global: cu*; double*; local: *; };' driver.cc
link driver/libnvidia-ml.so.1 '{ global: nvml*; local: *; };' "$here/nvml/nvml.cc" -Ldriver -lcuda
link driver/libnvcuvid.so.1 '{ global: cuvid*; local: *; };' "$here/video/decode.cc" -Ldriver -lcuda
link driver/libnvidia-encode.so.1 '{ global: NvEnc*; local: *; };' "$here/video/encode.cc" -Ldriver -lcuda

link runtime/libcudart.so.13 'libcudart.so.13 { global: cuda*; local: *; };' "$here"/runtime/*.cc -ldl
compile -fvisibility=hidden -c "$here"/runtime/*.cc
ar rcs runtime/libcudart_static.a ./*.o
