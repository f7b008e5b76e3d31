-- The GPT-2 network, with a cache of keys and values. Tokens count from 1, as rows of the embedding do.

---@class gpt2.Config
---@field heads integer
---@field epsilon number of the layer norms

---@class gpt2.Model
---@field length integer the tokens read so far; set it to 0 to start another text
---@field context integer the most tokens that a text can have
---@field private width integer
---@field private config gpt2.Config
---@field private embedding Tensor a row for each token
---@field private positions Tensor a row for each position
---@field private mask Tensor 0 where a position may look at another, and -inf where it may not
---@field private layers table[]
---@field private final_norm {weight: Tensor, bias: Tensor}
local Model = {}
Model.__index = Model

---@param json string a model's config.json
---@return gpt2.Config
function Model.parse_config(json)
   local function field(name) return json:match('"' .. name .. '"%s*:%s*"?([^%s",}]+)') end
   if field 'model_type' ~= 'gpt2' or field 'activation_function' ~= 'gelu_new' or not field 'n_head' then
      error('config.json does not describe a GPT-2 model', 0)
   end
   return { heads = tonumber(field 'n_head'), epsilon = tonumber(field 'layer_norm_epsilon') or 1e-5 }
end

---@param weights table<string, Tensor> by their names in a checkpoint; the model computes in their class
---@param config gpt2.Config
---@return gpt2.Model
function Model.new(weights, config)
   local function find(name) return weights[name] or weights['transformer.' .. name] end
   local function get(name) return find(name) or error('the model has no tensor named ' .. name, 0) end
   local function norm(name) return { weight = get(name .. '.weight'), bias = get(name .. '.bias') } end

   local embedding, positions = get 'wte.weight', get 'wpe.weight'
   local context, width = positions:size(1), positions:size(2)
   local function dense(name)
      local bias = get(name .. '.bias')
      return { weight = get(name .. '.weight'), biases = bias:view(1, -1):expand(context, bias:size(1)) }
   end
   local layers = {}
   while find(('h.%d.ln_1.weight'):format(#layers)) do
      local prefix = ('h.%d.'):format(#layers)
      -- A row holds a position's query, key and value, so that one product can write all three in place.
      local cache = embedding.new(context, 3 * width)
      local by_head = cache:view(context, 3, config.heads, -1):permute(2, 3, 1, 4)
      layers[#layers + 1] = {
         attention_norm = norm(prefix .. 'ln_1'), mlp_norm = norm(prefix .. 'ln_2'),
         attention_in = dense(prefix .. 'attn.c_attn'), attention_out = dense(prefix .. 'attn.c_proj'),
         mlp_in = dense(prefix .. 'mlp.c_fc'), mlp_out = dense(prefix .. 'mlp.c_proj'),
         cache = cache, queries = by_head[1], keys = by_head[2]:transpose(2, 3), values = by_head[3],
      }
   end
   local mask = embedding.new(context, context):fill(-math.huge):triu(1)
   return setmetatable({
      length = 0, context = context, width = width, config = config, embedding = embedding, positions = positions,
      mask = mask:view(1, context, context):expand(config.heads, context, context),
      layers = layers, final_norm = norm 'ln_f',
   }, Model)
end

---@param x Tensor a row for each token
---@param part {weight: Tensor, biases: Tensor}
---@param result? Tensor
---@return Tensor
local function linear(x, part, result)
   return (result or x.new()):addmm(part.biases:narrow(1, 1, x:size(1)), x, part.weight)
end

---@private
---@param x Tensor
---@param part {weight: Tensor, bias: Tensor}
---@return Tensor
function Model:norm(x, part) return torch.layerNorm(x, part.weight, part.bias, self.config.epsilon) end

---Lets each new token look at itself and at all those before it.
---@private
---@param x Tensor
---@param layer table
---@param mask Tensor heads x new tokens x all tokens
---@return Tensor
function Model:attend(x, layer, mask)
   local heads, count, first = self.config.heads, x:size(1), self.length + 1
   local total, scale = self.length + count, math.sqrt(heads / self.width)
   linear(x, layer.attention_in, layer.cache:narrow(1, first, count))
   local scores = torch.baddbmm(mask, scale, layer.queries:narrow(2, first, count), layer.keys:narrow(3, 1, total))
   local mixed = x.new(count, self.width)
   mixed:view(count, heads, -1):transpose(1, 2):bmm(scores:softmax(), layer.values:narrow(2, 1, total))
   return linear(mixed, layer.attention_out)
end

---Reads more of the text.
---@param tokens integer[]
---@return Tensor logits of the token that comes next
function Model:read(tokens)
   local count, first, total = #tokens, self.length + 1, self.length + #tokens
   if total > self.context then
      error(('the text has %d tokens, but the model reads at most %d'):format(total, self.context), 0)
   end
   local mask = self.mask:narrow(2, first, count):narrow(3, 1, total)
   local x = self.embedding:index(1, torch.LongTensor(tokens)):add(self.positions:narrow(1, first, count))
   for _, layer in ipairs(self.layers) do
      x:add(self:attend(self:norm(x, layer.attention_norm), layer, mask))
      x:add(linear(linear(self:norm(x, layer.mlp_norm), layer.mlp_in):geluTanh(), layer.mlp_out))
   end
   self.length = total
   return self.embedding * self:norm(x[count], self.final_norm)
end

---@param logits Tensor
---@return integer token
function Model.likeliest(logits)
   local _, token = logits:max(1)
   return token[1]
end

---Starts a new text.
---@param prompt integer[]
---@param choose fun(logits: Tensor): integer
---@return fun(): integer? tokens an iterator over what follows the prompt, until the context is full
function Model:generate(prompt, choose)
   self.length = 0
   local unread = prompt
   return function()
      if self.length == self.context then return nil end
      unread = { choose(self:read(unread)) }
      return unread[1]
   end
end

return Model
