-- Times GPT-2 small with random weights: greedy tokens at batch 1 in float32. gpt2.py does the same in PyTorch.
-- usage: luajit bench/gpt2.lua    prints "gpt2/token<TAB>microseconds"
package.path = (arg[0]:match '^(.*)/' or '.') .. '/../examples/?.lua;' .. package.path

require 'rcutorch'
local Model = require 'gpt2.model'

local VOCABULARY, CONTEXT, WIDTH, HEADS, LAYERS = 50257, 1024, 768, 12, 12
local PROMPT, TOKENS, RUNS = 16, 200, 5

local weights = {}

---@param name string
---@param ... integer the sizes of the weight, whose last is the bias's
local function add_part(name, ...)
   weights[name .. '.weight'] = torch.CudaTensor(...):normal(0, 0.02)
   weights[name .. '.bias'] = torch.CudaTensor((select(-1, ...))):normal(0, 0.02)
end

add_part('wte', VOCABULARY, WIDTH)
add_part('wpe', CONTEXT, WIDTH)
add_part('ln_f', WIDTH)
for layer = 0, LAYERS - 1 do
   local prefix = 'h.' .. layer .. '.'
   add_part(prefix .. 'ln_1', WIDTH)
   add_part(prefix .. 'attn.c_attn', WIDTH, 3 * WIDTH)
   add_part(prefix .. 'attn.c_proj', WIDTH, WIDTH)
   add_part(prefix .. 'ln_2', WIDTH)
   add_part(prefix .. 'mlp.c_fc', WIDTH, 4 * WIDTH)
   add_part(prefix .. 'mlp.c_proj', 4 * WIDTH, WIDTH)
end
local model = Model.new(weights, { heads = HEADS, epsilon = 1e-5 })

---Each token comes back to the host, so the device is idle at both ends.
---@return number seconds per token, after the prompt
local function run()
   local next_token = model:generate(torch.range(1, PROMPT):totable(), Model.likeliest)
   next_token()
   local timer = torch.Timer()
   for _ = 1, TOKENS do next_token() end
   return timer:time().real / TOKENS
end

run()
local times = {}
for i = 1, RUNS do times[i] = run() end
table.sort(times)
print(('gpt2/token\t%.2f'):format(1e6 * times[math.ceil(RUNS / 2)]))
