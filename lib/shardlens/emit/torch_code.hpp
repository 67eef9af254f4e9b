#pragma once

#include <string_view>

// The parts of the emitted PyTorch that are the same for every plan. Each starts with the two
// blank lines that go before a definition.

namespace shardlens::emit::torch_code {

inline constexpr std::string_view kListed = R"py(

def listed(table, named):
    """Each of the named modules or parameters that the table has, with its entry."""
    found = [(key_in(table, name), thing) for name, thing in named])py";

inline constexpr std::string_view kListedCheck =
    R"py(    missing = table.keys() - dict(found).keys()
    if missing:
        raise KeyError(f'The model has no {sorted(missing)}.'))py";

inline constexpr std::string_view kListedEnd =
    "    return [(thing, table[key]) for key, thing in found if key in table]";

inline constexpr std::string_view kDistributeParameters = R"py(

def distribute_parameters(model, mesh):
    """Those that no style has taken. Tied ones stay tied, and frozen ones frozen."""
    named = list(model.named_parameters(remove_duplicate=False))
    placements = dict(listed(PARAMETERS, named))
    made = {}
    for name, parameter in named:
        if isinstance(parameter, DTensor):
            continue
        if parameter not in made:
            data = distribute_tensor(parameter.detach(), mesh, placements.get(parameter))
            made[parameter] = torch.nn.Parameter(data, parameter.requires_grad)
        owner, _, own_name = name.rpartition('.')
        model.get_submodule(owner).register_parameter(own_name, made[parameter]))py";

inline constexpr std::string_view kLayOut = R"py(

def lay_out(placements, module, inputs, output):
    """A forward hook. Even where the output stays as it is, its gradient is reduced here, once."""
    if isinstance(output, tuple):
        return (lay_out(placements, module, inputs, output[0]), *output[1:])
    return output.redistribute(placements=placements) if isinstance(output, DTensor) else output)py";

inline constexpr std::string_view kConstrain = R"py(

def constrain(name, x):
    return x.redistribute(placements=ACTIVATIONS[key_in(ACTIVATIONS, name)]))py";

inline constexpr std::string_view kSelectiveContexts = R"py(

def selective_contexts():
    """Keeps attention, every other matrix product, and what is reduce-scattered."""
    products = Counter()

    def policy(context, op, *args, **kwargs):
        name = op.overloadpacket.__name__
        keep = name.startswith('_scaled_dot_product') or name == 'reduce_scatter_tensor'
        if name in ('mm', 'addmm'):
            products[context.is_recompute] += 1
            keep = products[context.is_recompute] % 2 == 1
        return CheckpointPolicy.MUST_SAVE if keep else CheckpointPolicy.PREFER_RECOMPUTE
    return create_selective_checkpoint_contexts(policy))py";

inline constexpr std::string_view kReduceGradients =
    R"py(        if parameter.grad is not None:
            parameter.grad = parameter.grad.redistribute(placements=parameter.placements))py";

}  // namespace shardlens::emit::torch_code
