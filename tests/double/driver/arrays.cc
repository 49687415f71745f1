// Arrays, and the texture and surface objects that read them.
#include "driver.h"

struct CUarray_st : Object {
  CUDA_ARRAY3D_DESCRIPTOR shape;
};
struct CUmipmappedArray_st : Object {};

namespace {
size_t channel_bytes(CUarray_format format) {
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8: return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16: case CU_AD_FORMAT_HALF: return 2;
    case CU_AD_FORMAT_UNSIGNED_INT32: case CU_AD_FORMAT_FLOAT: return 4;
  }
  return 0;
}

template <class T> CUresult create_array(T **array, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels) {
  ENTER_CONTEXT;
  CHECK(shape && shape->Width && std::max({shape->Width, shape->Height, shape->Depth}) <= 65536, INVALID_VALUE);
  const size_t element = channel_bytes(shape->Format) * shape->NumChannels;
  CHECK(element && shape->NumChannels <= 4 && levels >= 1 && levels <= 17, INVALID_VALUE);
  size_t bytes = 0;
  for (unsigned level = 0; level < levels; level++) {
    auto side = [&](size_t length) { return std::max<size_t>(length >> level, 1); };
    bytes += element * side(shape->Width) * side(shape->Height) * side(shape->Depth);
  }
  return create(array, context, round_up(bytes, kPage));
}

// Known by the lowest free number. Textures and surfaces count separately, so their numbers collide.
template <int Family> struct Numbered : Object {
  using Table = std::map<unsigned long long, Numbered *>;
  unsigned long long number = 1;

  Numbered() {
    while (!forever<Table>().emplace(number, this).second) number++;
  }
  ~Numbered() override { forever<Table>().erase(number); }

  static CUresult make(unsigned long long *number, const CUDA_RESOURCE_DESC *resource) {
    ENTER_CONTEXT;
    CHECK(number && resource && resource->resType == CU_RESOURCE_TYPE_ARRAY, INVALID_VALUE);
    CHECK(valid(resource->res.array.hArray), INVALID_HANDLE);
    Numbered *object;
    TRY(create(&object, context, 0));
    *number = object->number;
    return CUDA_SUCCESS;
  }
  static CUresult drop(unsigned long long number) {
    ENTER;
    CHECK(forever<Table>().count(number), INVALID_VALUE);
    return destroy(forever<Table>()[number]);
  }
};
using Texture = Numbered<0>;
using Surface = Numbered<1>;
}  // namespace

CUresult cuArray3DCreate_v2(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape) {
  TRY(create_array(array, shape, 1));
  (*array)->shape = *shape;
  return CUDA_SUCCESS;
}

CUresult cuArrayCreate_v2(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *flat) {
  CHECK(flat, INVALID_VALUE);
  const CUDA_ARRAY3D_DESCRIPTOR shape = {flat->Width, flat->Height, 0, flat->Format, flat->NumChannels, 0};
  return cuArray3DCreate_v2(array, &shape);
}

CUresult cuArray3DGetDescriptor_v2(CUDA_ARRAY3D_DESCRIPTOR *shape, CUarray array) {
  ENTER;
  CHECK(shape, INVALID_VALUE);
  CHECK(valid(array), INVALID_HANDLE);
  *shape = array->shape;
  return CUDA_SUCCESS;
}

CUresult cuArrayGetDescriptor_v2(CUDA_ARRAY_DESCRIPTOR *flat, CUarray array) {
  CUDA_ARRAY3D_DESCRIPTOR shape;
  TRY(cuArray3DGetDescriptor_v2(&shape, array));
  CHECK(flat && !shape.Depth, INVALID_VALUE);
  *flat = {shape.Width, shape.Height, shape.Format, shape.NumChannels};
  return CUDA_SUCCESS;
}

CUresult cuArrayDestroy(CUarray array) {
  ENTER;
  return destroy(array);
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels) {
  return create_array(array, shape, levels);
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray array) {
  ENTER;
  return destroy(array);
}

CUresult cuTexObjectCreate(CUtexObject *object, const CUDA_RESOURCE_DESC *resource,
                           const CUDA_TEXTURE_DESC *sampling, const CUDA_RESOURCE_VIEW_DESC *) {
  CHECK(sampling, INVALID_VALUE);
  return Texture::make(object, resource);
}

CUresult cuTexObjectDestroy(CUtexObject object) { return Texture::drop(object); }

CUresult cuSurfObjectCreate(CUsurfObject *object, const CUDA_RESOURCE_DESC *resource) {
  return Surface::make(object, resource);
}

CUresult cuSurfObjectDestroy(CUsurfObject object) { return Surface::drop(object); }
