// Graphs and their executables. An allocation node has its address at once, and memory only from
// a launch on. That comes from a reserve, which the card keeps until it is trimmed.
#include <set>

#include "driver.h"

struct CUgraphExec_st : Object, GraphContent {
  bool frees_on_launch;
};

namespace {
constexpr size_t kReserveUnit = 32 << 20;
struct GraphAddresses : std::set<CUdeviceptr> {};
size_t graph_reserves[kDevices];

size_t graph_bytes_in_use(CUdevice device) {
  size_t sum = 0;
  for (CUdeviceptr address : forever<GraphAddresses>())
    if (Block *block = block_at(address, Kind::Graph)) sum += block->device == device ? block->bytes : 0;
  return sum;
}

CUgraphNode last_node(CUgraph graph) { return CUgraphNode(uintptr_t(graph) ^ graph->nodes << 48); }
}  // namespace

CUgraph_st::~CUgraph_st() {
  for (CUgraph part : parts) delete part;
}

CUresult CUgraph_st::add_allocation(CUdeviceptr *address, size_t bytes) {
  CHECK(bytes < kAddressSpace && (*address = address_space().take(round_up(bytes, kPage))), OUT_OF_MEMORY);
  forever<GraphAddresses>().insert(*address);
  allocations[*address] = bytes, nodes++;
  keep_copies(*address);
  return CUDA_SUCCESS;
}

CUresult CUgraph_st::add_free(CUdeviceptr address) {
  CHECK(forever<GraphAddresses>().count(address), INVALID_VALUE);
  CHECK(!std::count(frees.begin(), frees.end(), address), INVALID_VALUE);
  frees.push_back(address), nodes++;
  return CUDA_SUCCESS;
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags) {
  ENTER;
  CHECK(graph && !flags, INVALID_VALUE);
  *graph = new CUgraph_st;
  return CUDA_SUCCESS;
}

CUresult cuGraphClone(CUgraph *clone, CUgraph graph) {
  ENTER;
  CHECK(clone && valid(graph), INVALID_VALUE);
  CHECK(graph->allocations.empty() && graph->frees.empty(), NOT_SUPPORTED);
  *clone = new CUgraph_st;
  (*clone)->nodes = graph->nodes;
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
  ENTER;
  CHECK(valid(graph), INVALID_VALUE);
  return destroy(graph);
}

CUresult cuGraphAddMemAllocNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                                CUDA_MEM_ALLOC_NODE_PARAMS *request) {
  ENTER;
  CHECK(node && valid(graph) && (after || !count) && request && request->bytesize, INVALID_VALUE);
  TRY(graph->add_allocation(&request->dptr, request->bytesize));
  *node = last_node(graph);
  return CUDA_SUCCESS;
}

CUresult cuGraphAddMemFreeNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                               CUdeviceptr address) {
  ENTER;
  CHECK(node && valid(graph) && (after || !count), INVALID_VALUE);
  TRY(graph->add_free(address));
  *node = last_node(graph);
  return CUDA_SUCCESS;
}

CUresult cuGraphConditionalHandleCreate(CUgraphConditionalHandle *handle, CUgraph graph, CUcontext context,
                                        unsigned, unsigned) {
  ENTER;
  CHECK(handle && valid(graph) && valid(context), INVALID_VALUE);
  *handle = 1;
  return CUDA_SUCCESS;
}

CUresult cuGraphAddNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, const CUgraphEdgeData *,
                           size_t count, CUgraphNodeParams *request) {
  CHECK(request, INVALID_VALUE);
  if (request->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
    return cuGraphAddMemAllocNode(node, graph, after, count, &request->alloc);
  if (request->type == CU_GRAPH_NODE_TYPE_MEM_FREE)
    return cuGraphAddMemFreeNode(node, graph, after, count, request->free.dptr);
  ENTER;
  CHECK(node && valid(graph), INVALID_VALUE);
  if (request->type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
    request->conditional.phGraph_out = &graph->parts.emplace_back(new CUgraph_st);
  } else {
    CUgraph child = request->graph.graph;
    CHECK(request->type == CU_GRAPH_NODE_TYPE_GRAPH && valid(child), INVALID_VALUE);
    if (request->graph.ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE) graph->parts.push_back(child);
    graph->allocations.insert(child->allocations.begin(), child->allocations.end());
  }
  graph->nodes++;
  *node = last_node(graph);
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags) {
  ENTER_CONTEXT;
  CHECK(valid(graph) && flags < 16, INVALID_VALUE);
  TRY(create(executable, context, costs::kGraphExec + graph->nodes * costs::kGraphNode));
  static_cast<GraphContent &>(**executable) = *graph;
  (*executable)->frees_on_launch = flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithParams(CUgraphExec *executable, CUgraph graph,
                                      CUDA_GRAPH_INSTANTIATE_PARAMS *parameters) {
  CHECK(parameters, INVALID_VALUE);
  const CUresult result = cuGraphInstantiateWithFlags(executable, graph, parameters->flags);
  parameters->result_out = result != CUDA_SUCCESS;
  return result;
}

CUresult cuGraphExecUpdate_v2(CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo *result) {
  ENTER;
  CHECK(valid(executable) && valid(graph) && result && executable->nodes == graph->nodes, INVALID_VALUE);
  static_cast<GraphContent &>(*executable) = *graph;
  *result = {};
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  ENTER;
  CHECK(valid(executable), INVALID_VALUE);
  TRY(resolve(&stream));
  const CUdevice device = executable->device;
  size_t wanted = 0;
  for (auto [address, bytes] : executable->allocations) {
    Block *unfreed = block_at(address, Kind::Graph);
    CHECK(!unfreed || executable->frees_on_launch, INVALID_VALUE);
    delete unfreed;
    wanted += bytes;
  }
  const size_t needed = round_up(graph_bytes_in_use(device) + wanted, kReserveUnit);
  const size_t reserve = std::max(graph_reserves[device], needed);
  TRY(charge(device, reserve - graph_reserves[device]));
  graph_reserves[device] = reserve;
  for (auto [address, bytes] : executable->allocations) new Block(Kind::Graph, address, bytes, device, nullptr);
  for (CUdeviceptr address : executable->frees) TRY(free_on_device(address));
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  ENTER;
  CHECK(valid(executable), INVALID_VALUE);
  return destroy(executable);
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute, void *value) {
  ENTER;
  CHECK(is_device(device), INVALID_DEVICE);
  const bool reserved = attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT;
  CHECK(value && (reserved || attribute == CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT), INVALID_VALUE);
  *(cuuint64_t *)value = reserved ? graph_reserves[device] : graph_bytes_in_use(device);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGraphMemTrim(CUdevice device) {
  ENTER;
  CHECK(is_device(device), INVALID_DEVICE);
  const size_t needed = round_up(graph_bytes_in_use(device), kReserveUnit);
  refund(device, graph_reserves[device] - needed);
  graph_reserves[device] = needed;
  return CUDA_SUCCESS;
}
