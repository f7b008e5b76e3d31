-- Times host features that bench/host.lua leaves out. Prints `group/name<TAB>microseconds` of CPU time, on one thread.
-- The same file runs on Torch7, and host-wide.py has NumPy's cases. A case that fails is named on stderr.
-- usage: rcutorch host-wide.lua [PATTERN [SECONDS]]    SECONDS is the length of a batch (default 0.02)
local PATTERN, SECONDS = arg[1] or '', tonumber(arg[2]) or 0.02
torch.setdefaulttensortype('torch.FloatTensor')
torch.setnumthreads(1)
torch.manualSeed(1)

---Least CPU time of a call over three batches, its garbage collected inside each.
---@param name string
---@param run function
local function case(name, run)
   if not name:find(PATTERN) then return end
   local ok, problem = pcall(run)
   if not ok then return io.stderr:write(name, ': ', tostring(problem):match '[^\n]*', '\n') end
   -- A loop of its own and a fresh compiler, so that no case inherits another's traces.
   jit.flush()
   local loop = assert(loadstring 'local run, count = ...; for _ = 1, count do run() end')
   local function batch(count)
      local start = os.clock()
      loop(run, count)
      collectgarbage()
      return (os.clock() - start) / count
   end
   collectgarbage()
   local count, best = 1, batch(1)
   while best * count < SECONDS do count = count * 3; best = batch(count) end
   for _ = 1, 2 do best = math.min(best, batch(count)) end
   print(('%s\t%.3f'):format(name, best * 1e6))
   io.flush()
end

---@param ... integer
---@return Tensor
local function rand(...) return torch.rand(...):add(0.5) end
local v, w, m, n, r = rand(4), rand(4), rand(4, 4), rand(4, 4), torch.Tensor()
local A, B, C = rand(512, 512), rand(512, 512), rand(512, 512)
local a, b, c = A:view(-1), B:view(-1), C:view(-1)
local M, k, cube = rand(100, 100), rand(1000), rand(20, 20, 20)
local I, sink = torch.LongTensor(), 0

do
   local t4, t44, tM, tk = v:totable(), m:totable(), M:totable(), k:totable()
   case('table/from 4', function() return torch.Tensor(t4) end)
   case('table/from 4x4', function() return torch.Tensor(t44) end)
   case('table/from 1000', function() return torch.Tensor(tk) end)
   case('table/from 100x100', function() return torch.Tensor(tM) end)
   case('table/storage from 1000', function() return torch.FloatStorage(tk) end)
   case('table/LongStorage of 2', function() return torch.LongStorage { 2, 3 } end)
   case('table/to 4', function() return v:totable() end)
   case('table/to 1000', function() return k:totable() end)
   case('table/to 100x100', function() return M:totable() end)
end
case('print/4x4', function() return tostring(m) end)
case('print/100x100', function() return tostring(M) end)
case('print/storage 1000', function() return tostring(k:storage()) end)
do
   -- Not the identity, whose loads and stores LuaJIT would drop.
   local function flip(x) return 2 - x end
   local function first(x, y) return 2 - x + 0 * y end
   local mt, At, thin, Ah = m:t(), A:t(), a:view(-1, 4):narrow(2, 1, 2), A:byte()
   local h = rand(100)
   case('apply/4', function() v:apply(flip) end)
   case('apply/4x4 transposed', function() mt:apply(flip) end)
   case('apply/100', function() h:apply(flip) end)
   case('apply/1000', function() k:apply(flip) end)
   case('apply/512x512', function() A:apply(flip) end)
   case('apply/512x512 bytes', function() Ah:apply(flip) end)
   case('apply/512x512 transposed', function() At:apply(flip) end)
   case('apply/65536x2 narrowed', function() thin:apply(flip) end)
   case('apply/map 4', function() v:map(w, first) end)
   case('apply/map 512x512', function() A:map(B, first) end)
   case('apply/map2 4', function() v:map2(w, w, first) end)
end
case('element/read M[i][j] 100x100', function() for i = 1, 100 do for j = 1, 100 do sink = sink + M[i][j] end end end)
case('element/write M[i][j] 100x100', function() for i = 1, 100 do for j = 1, 100 do M[i][j] = M[i][j] end end end)
case('element/read M[{i,j}] 100x100', function()
   for i = 1, 100 do for j = 1, 100 do sink = sink + M[{ i, j }] end end
end)
case('element/read k[i] 1000', function() for i = 1, 1000 do sink = sink + k[i] end end)
case('element/cube[i][j][l]', function() return cube[2][3][4] end)
case('element/write [{i,j}]', function() m[{ 2, 3 }] = 1 end)
do
   local nan = torch.Tensor(1000):fill(0 / 0)
   case('element/read 1000 NaNs', function() for i = 1, 1000 do local _ = nan[i] end end)
end
case('slice/[{{1,2},{2,3}}]', function() return m[{ { 1, 2 }, { 2, 3 } }] end)
case('slice/[{{},2}]', function() return m[{ {}, 2 }] end)
case('slice/[{{},2}] = number', function() n[{ {}, 2 }] = 1 end)
case('slice/[{{},2}] = tensor', function() n[{ {}, 2 }] = v end)
case('slice/[2] = tensor', function() n[2] = v end)
case('slice/[2] = number', function() n[2] = 1 end)
case('slice/sub', function() return m:sub(1, 2, 2, 3) end)
do
   local s, size, row, d = m:storage(), m:size(), v:view(1, 4), torch.DoubleTensor(4)
   local e, pair = torch.Tensor(), { v, w }
   case('tiny/new empty', function() return torch.Tensor() end)
   case('tiny/new 4x4', function() return torch.Tensor(4, 4) end)
   case('tiny/x.new()', function() return m.new() end)
   case('tiny/zeros', function() return torch.zeros(4) end)
   case('tiny/resize same', function() n:resize(4, 4) end)
   case('tiny/resize other', function() r:resize(2, 8):resize(4, 4) end)
   case('tiny/resizeAs', function() r:resizeAs(m) end)
   case('tiny/set', function() e:set(m) end)
   case('tiny/set storage', function() e:set(s, 1, size) end)
   case('tiny/view', function() return m:view(16) end)
   case('tiny/narrow', function() return m:narrow(1, 2, 2) end)
   case('tiny/select', function() return m:select(2, 2) end)
   case('tiny/t', function() return m:t() end)
   case('tiny/expand', function() return row:expand(4, 4) end)
   case('tiny/squeeze', function() return row:squeeze() end)
   case('tiny/unfold', function() return v:unfold(1, 2, 1) end)
   case('tiny/clone', function() return m:clone() end)
   case('tiny/contiguous', function() return m:contiguous() end)
   case('tiny/copy', function() n:copy(m) end)
   case('tiny/copy to double', function() d:copy(v) end)
   case('tiny/double', function() return v:double() end)
   case('tiny/float of float', function() return v:float() end)
   case('tiny/typeAs', function() return v:typeAs(w) end)
   case('tiny/fill', function() n:fill(1) end)
   case('tiny/zero', function() n:zero() end)
   case('tiny/mul', function() n:mul(1) end)
   case('tiny/exp', function() r:exp(m) end)
   case('tiny/gt', function() return m:gt(1) end)
   case('tiny/dim', function() return m:dim() end)
   case('tiny/nElement', function() return m:nElement() end)
   case('tiny/size()', function() return m:size() end)
   case('tiny/stride', function() return m:stride(1) end)
   case('tiny/storage', function() return m:storage() end)
   case('tiny/data', function() return m:data() end)
   case('tiny/isContiguous', function() return m:isContiguous() end)
   case('tiny/isSameSizeAs', function() return m:isSameSizeAs(n) end)
   case('tiny/type', function() return m:type() end)
   case('tiny/isTensor', function() return torch.isTensor(m) end)
   case('tiny/sum', function() return m:sum() end)
   case('tiny/sum dim', function() return m:sum(1) end)
   case('tiny/mean', function() return m:mean() end)
   case('tiny/std', function() return m:std() end)
   case('tiny/max', function() return m:max() end)
   case('tiny/max dim', function() return m:max(2) end)
   case('tiny/norm', function() return m:norm() end)
   case('tiny/dist', function() return v:dist(w) end)
   case('tiny/equal', function() return v:equal(w) end)
   case('tiny/cat', function() return torch.cat(pair, 1) end)
   case('tiny/repeatTensor', function() return v:repeatTensor(2, 1) end)
   case('tiny/split', function() return m:split(1) end)
   case('tiny/range', function() return torch.range(1, 4) end)
   case('tiny/eye', function() return torch.eye(4) end)
   case('tiny/diag', function() return torch.diag(m) end)
   case('tiny/trace', function() return torch.trace(m) end)
   case('tiny/tril', function() return torch.tril(m) end)
   local x, y = rand(3), rand(3)
   case('tiny/cross', function() return torch.cross(x, y) end)
   local at = torch.LongTensor { 2, 1 }
   case('tiny/index', function() r:index(m, 1, at) end)
   case('tiny/indexFill', function() n:indexFill(1, at, 1) end)
end
do
   local module = {}
   local Base = torch.class('HostWideBase', module)
   function Base:__init() self.x = 1 end
   function Base:get() return self.x end
   local Child, parent = torch.class('HostWideChild', 'HostWideBase', module)
   function Child:__init() parent.__init(self) end
   local child = module.HostWideChild()
   case('class/new', function() return module.HostWideChild() end)
   case('class/1000 inherited calls', function() for _ = 1, 1000 do sink = sink + child:get() end end)
   case('class/1000 absent fields', function() for _ = 1, 1000 do sink = sink + (child.none or 1) end end)
   case('class/type', function() return torch.type(child) end)
   case('class/isTypeOf', function() return torch.isTypeOf(child, 'HostWideBase') end)
end
do
   local numbers, tensors, words = k:totable(), {}, {}
   for i = 1, 100 do tensors[i], words['word' .. i] = rand(4), i end
   for _, item in ipairs { { 'tensor 4', v }, { 'tensor 512x512', A }, { '1000 numbers', numbers },
      { '100 words', words }, { '100 tensors', tensors }, { 'ascii 100x100', M, 'ascii' } } do
      local name, object, mode = item[1], item[2], item[3]
      local text = torch.serialize(object, mode)
      case('serialize/' .. name, function() return torch.serialize(object, mode) end)
      case('deserialize/' .. name, function() return torch.deserialize(text, mode) end)
   end
   case('grow/resize a row at a time to 4000x16', function()
      local rows = torch.Tensor()
      for i = 1, 4000 do rows:resize(i, 16) end
   end)
   local path = os.tmpname()
   torch.save(path, M, 'ascii')
   case('file/load ascii 100x100', function() return torch.load(path, 'ascii') end)
   case('file/10000 lines', function()
      local file = torch.DiskFile(path, 'w')
      for _ = 1, 10000 do file:writeString('a line of some forty characters of text\n') end
      file:close()
      file = torch.DiskFile(path)
      for _ = 1, 10000 do file:readString('*l') end
      file:close()
   end)
   torch.save(path, v)
   case('file/load tensor 4', function() return torch.load(path) end)
   case('file/save tensor 4', function() torch.save(path, v) end)
   os.remove(path)
end
do
   local k3, k11, small, planes, bank = rand(3, 3), rand(11, 11), rand(8, 8), rand(8, 32, 32), rand(16, 8, 5, 5)
   local k333 = rand(3, 3, 3)
   case('conv/8x8 by 3x3', function() r:conv2(small, k3) end)
   case('conv/512x512 by 3x3', function() r:conv2(A, k3) end)
   case('conv/100x100 by 11x11', function() r:conv2(M, k11) end)
   case('conv/100x100 by 11x11 full', function() r:conv2(M, k11, 'F') end)
   case('conv/8 planes to 16', function() r:conv2(planes, bank) end)
   case('conv/conv3 20 by 3', function() r:conv3(cube, k333) end)
end
for _, item in ipairs { { '4x4', m, v }, { '512x512', A, a } } do
   local size, X, x = item[1], item[2], item[3]
   local Y, mask, rounded, out = X:clone(), X:gt(1), (X * 10):floor(), torch.ByteTensor()
   local picks = torch.LongTensor():resize(X:size()):random(X:size(2))
   local flat, lines = torch.LongTensor(x:size(1)):random(x:size(1)), picks[1]:clone()
   case('stat/histc ' .. size, function() r:histc(X, 100) end)
   case('stat/median rows ' .. size, function() torch.median(r, I, X, 2) end)
   case('stat/median flat ' .. size, function() torch.median(r, I, x, 1) end)
   case('stat/mode rows ' .. size, function() torch.mode(r, I, rounded, 2) end)
   case('stat/topk rows ' .. size, function() torch.topk(r, I, X, 3, 2, true, true) end)
   case('stat/topk flat ' .. size, function() torch.topk(r, I, x, 3, 1, true, true) end)
   case('stat/sort flat ' .. size, function() torch.sort(r, I, x) end)
   case('stat/cumsum rows ' .. size, function() r:cumsum(X, 2) end)
   case('stat/cumsum columns ' .. size, function() r:cumsum(X, 1) end)
   case('stat/var rows ' .. size, function() r:var(X, 2) end)
   case('stat/norm 3 ' .. size, function() return X:norm(3) end)
   case('stat/renorm ' .. size, function() r:renorm(X, 2, 1, 1) end)
   case('random/uniform ' .. size, function() Y:uniform() end)
   case('random/normal ' .. size, function() Y:normal() end)
   case('random/bernoulli ' .. size, function() Y:bernoulli(0.5) end)
   case('random/random ' .. size, function() Y:random(10) end)
   case('random/exponential ' .. size, function() Y:exponential(1) end)
   case('random/randperm ' .. size, function() r:randperm(x:size(1)) end)
   case('random/multinomial 1 a row ' .. size, function() X.multinomial(I, X, 1, true) end)
   case('random/multinomial 3 unique ' .. size, function() X.multinomial(I, X, 3, false) end)
   case('mask/gt ' .. size, function() X.gt(out, X, 1) end)
   case('mask/fill ' .. size, function() Y:maskedFill(mask, 1) end)
   case('mask/select ' .. size, function() r:maskedSelect(X, mask) end)
   case('mask/copy ' .. size, function() Y:maskedCopy(mask, X) end)
   case('mask/nonzero ' .. size, function() return mask:nonzero() end)
   case('mask/any ' .. size, function() return mask:any() end)
   case('mask/all ' .. size, function() return mask:all() end)
   case('mask/equal, unlike ' .. size, function() return X:equal(rounded) end)
   case('index/gather ' .. size, function() Y:gather(X, 2, picks) end)
   case('index/scatter ' .. size, function() Y:scatter(2, picks, X) end)
   case('index/flat ' .. size, function() r:index(x, 1, flat) end)
   case('index/indexAdd ' .. size, function() Y:indexAdd(1, lines, X) end)
end
case('random/number uniform', function() return torch.uniform() end)
case('random/number random', function() return torch.random(10) end)
case('random/number normal', function() return torch.normal() end)
case('random/manualSeed', function() torch.manualSeed(1) end)
for _, side in ipairs { 4, 32, 128 } do
   local X, Y, Z, x, y = rand(side, side), rand(side, side), rand(side, side), rand(side), rand(side)
   local P, Q, S = rand(16, side, side), rand(16, side, side), rand(16, side, side)
   local D = X:double() * X:double():t() + torch.eye(side):double()
   case('blas/mm ' .. side, function() Z:mm(X, Y) end)
   case('blas/addmm ' .. side, function() Z:addmm(0.5, 1, X, Y) end)
   case('blas/mv ' .. side, function() y:mv(X, x) end)
   case('blas/addr ' .. side, function() Z:addr(x, x) end)
   case('blas/dot ' .. side, function() return x:dot(x) end)
   case('blas/bmm 16 of ' .. side, function() S:bmm(P, Q) end)
   case('lapack/svd ' .. side, function() return torch.svd(D) end)
   case('lapack/symeig ' .. side, function() return torch.symeig(D, 'V') end)
   case('lapack/eig ' .. side, function() return torch.eig(X) end)
   case('lapack/inverse ' .. side, function() return torch.inverse(D) end)
   case('lapack/gesv ' .. side, function() return torch.gesv(D, D) end)
   case('lapack/potrf ' .. side, function() return torch.potrf(D) end)
   case('lapack/qr ' .. side, function() return torch.qr(D) end)
end
if torch.ZFloatTensor then
   for _, length in ipairs { 16, 1000, 65536, 65537 } do
      local z = torch.ZFloatTensor(length):fill(1)
      case('fft/' .. length, function() return z:fft() end)
   end
end
do
   local H, X, U = A:half(), (A * 100):int(), (A * 100):byte()
   local L, Y, V, G, D = X:long(), X:clone(), U:clone(), A:half(), A:double()
   local E, small = D:clone(), X:sub(1, 64, 1, 64):clone()
   case('half/from float', function() H:copy(A) end)
   case('half/to float', function() C:copy(H) end)
   case('half/add', function() G:add(H, H) end)
   case('half/sum', function() return H:sum() end)
   case('integer/add', function() Y:add(X, X) end)
   case('integer/div', function() Y:div(X, 7) end)
   case('integer/cdiv', function() Y:cdiv(X, X) end)
   case('integer/remainder', function() Y:remainder(X, 7) end)
   case('integer/bitand', function() Y:bitand(X, 7) end)
   case('integer/byte add', function() V:add(U, U) end)
   case('integer/byte sum', function() return U:sum() end)
   case('integer/byte max', function() return U:max() end)
   case('integer/long max', function() return L:max() end)
   case('integer/byte to float', function() C:copy(U) end)
   case('integer/float to byte', function() V:copy(A) end)
   case('integer/float to int', function() Y:copy(A) end)
   case('integer/float to long', function() L:copy(A) end)
   case('integer/mm 64', function() return small * small end)
   for _, name in ipairs { 'log', 'sin', 'sqrt', 'sigmoid', 'floor', 'round' } do
      case('float/' .. name, function() c[name](c, a) end)
   end
   case('float/pow 2', function() c:pow(a, 2) end)
   case('float/pow 1.7', function() c:pow(a, 1.7) end)
   case('float/fmod', function() c:fmod(a, 0.3) end)
   case('float/clamp', function() c:clamp(a, 0.7, 1.2) end)
   case('float/cmax', function() c:cmax(a, b) end)
   case('float/double exp', function() E:exp(D) end)
   case('float/double tanh', function() E:tanh(D) end)
   case('float/range', function() r:range(1, 262144) end)
   local picture, planar = torch.ByteTensor(256, 256, 3):fill(1):permute(3, 1, 2), torch.Tensor(3, 256, 256)
   case('integer/HWC bytes to CHW floats', function() planar:copy(picture) end)
end
