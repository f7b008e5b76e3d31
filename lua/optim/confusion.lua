local check = require 'nn.check'

---Counts how often each class is taken for each other one. `print` shows the counts and the accuracies.
---@class optim.ConfusionMatrix
---@field mat Tensor a row for each true class, and a column for each predicted one
---@field nclasses integer
---@field classes any[] their names, if they have any
---@field valids Tensor the share of each class that was recognised
---@field unionvalids Tensor intersection over union of each class
---@field totalValid number
---@field averageValid number
---@field averageUnionValid? number
local Confusion = torch.class('optim.ConfusionMatrix')

---@param classes integer|any[] their number, or their names
---@param names? any[]
function Confusion:__init(classes, names)
   self.classes = type(classes) == 'table' and classes or names or {}
   local count = check.integer(type(classes) == 'table' and #classes or classes, 'the number of classes', 1)
   self.nclasses, self.mat = count, torch.LongTensor(count, count)
   self.valids, self.unionvalids = torch.FloatTensor(count), torch.FloatTensor(count)
   -- Torch7's methods need these buffers.
   self._target, self._prediction, self._max = torch.FloatTensor(), torch.FloatTensor(), torch.FloatTensor()
   self._pred_idx, self._targ_idx = torch.LongTensor(), torch.LongTensor()
   self:zero()
end

---Forgets all the counts.
function Confusion:zero()
   for _, name in ipairs { 'mat', 'valids', 'unionvalids' } do self[name]:zero() end
   self.totalValid, self.averageValid = 0, 0
end

---@param scores Tensor
---@param dim integer
---@return number[] classes
local function likeliest(scores, dim)
   return select(2, (scores.max and scores or scores:float()):max(dim)):view(-1):totable()
end

---@param self optim.ConfusionMatrix
---@param predictions number[]
---@param targets number[]
local function tally(self, predictions, targets)
   local count, cells = self.nclasses, {}
   check.that(#predictions == #targets, 'ConfusionMatrix: %d predictions for %d targets', #predictions, #targets)
   local function checked(class, name)
      check.that(class >= 1 and class <= count and class % 1 == 0,
         'ConfusionMatrix: the %s %s is not a class from 1 to %d', name, class, count)
      return class
   end
   for i, target in ipairs(targets) do
      local is_missing = target < 1
      if not is_missing then
         cells[#cells + 1] = (checked(target, 'target') - 1) * count + checked(predictions[i], 'prediction')
      end
   end
   if #cells > 0 then self.mat:view(-1):indexAdd(1, torch.LongTensor(cells), self.mat.new(#cells):fill(1)) end
end

---Counts a sample, unless its target is below 1.
---@param prediction integer|Tensor a class, or a score for each
---@param target integer|Tensor
function Confusion:add(prediction, target)
   local function class_of(value, name)
      return type(value) == 'number' and { value } or likeliest(value, check.tensor(value, name, 1))
   end
   tally(self, class_of(prediction, 'prediction'), class_of(target, 'target'))
end

---Counts a batch. From a GPU only its classes are fetched, all at once.
---@param predictions Tensor a class for each sample, or a row of scores
---@param targets Tensor
function Confusion:batchAdd(predictions, targets)
   local function classes_of(batch, name)
      local has_scores = check.tensor(batch, name, 1, 2) == 2 and batch:size(2) > 1
      return has_scores and likeliest(batch, 2) or batch:contiguous():view(-1):totable()
   end
   tally(self, classes_of(predictions, 'predictions'), classes_of(targets, 'targets'))
end

---@param self optim.ConfusionMatrix
---@return Tensor shares of its row that each cell has
---@return Tensor samples of each class
local function row_shares(self)
   local counts = self.mat:double()
   local samples = counts:sum(2)
   return torch.cdiv(counts, torch.cmax(samples, 1):expandAs(counts)), samples:view(-1)
end

---@param shares Tensor
---@param samples Tensor
---@return number mean over the classes that have samples
local function mean_of_present(shares, samples)
   local sum, count = 0, 0
   for i, share in ipairs(shares:totable()) do
      if samples[i] > 0 then sum, count = sum + share, count + 1 end
   end
   return sum / count
end

---Works out `totalValid`, the share of all samples that were recognised, and for each class `valids` and
---`unionvalids`, with their means `averageValid` and `averageUnionValid`.
function Confusion:updateValids()
   local counts = self.mat:double()
   local hits, samples = counts:diag(), counts:sum(2):view(-1)
   self.valids:copy(torch.cdiv(hits, samples))
   self.unionvalids:copy(torch.cdiv(hits, samples + counts:sum(1):view(-1) - hits))
   self.totalValid = hits:sum() / samples:sum()
   self.averageValid = mean_of_present(self.valids, samples)
   self.averageUnionValid = mean_of_present(self.unionvalids, samples)
end

---Each class's rate of false rejection, and of false acceptance as a mean over the other classes.
---@return Tensor rejections -1 for a class without samples
---@return Tensor acceptances likewise
---@return Tensor present_rejections of only the classes that have samples
---@return Tensor present_acceptances
function Confusion:farFrr()
   local shares, samples = row_shares(self)
   local recognised, is_present, class = shares:diag(), samples:gt(0), torch.getdefaulttensortype()
   local rejections, acceptances = 1 - recognised, (shares:sum(1):view(-1) - recognised) / (is_present:sum() - 1)
   local function of_all(rates) return rates:maskedFill(samples:eq(0), -1):type(class) end
   local function of_present(rates) return rates:maskedSelect(is_present):type(class) end
   return of_all(rejections), of_all(acceptances), of_present(rejections), of_present(acceptances)
end

function Confusion:__tostring__()
   self:updateValids()
   local cell, lines = ('%%%dd'):format(math.max(8, #('%d'):format(self.mat:max()) + 1)), { 'ConfusionMatrix:' }
   for class, row in ipairs(self.mat:totable()) do
      for i, count in ipairs(row) do row[i] = cell:format(count) end
      local name = self.classes[1] and ('\t[class: %s]'):format(self.classes[class] or '') or ''
      lines[#lines + 1] = ('%s[%s]%s  %2.3f%% %s'):format(class == 1 and '[' or ' ', table.concat(row),
         class == self.nclasses and ']' or ' ', self.valids[class] * 100, name)
   end
   return table.concat(lines, '\n') .. ('\n + average row correct: %s%% '):format(self.averageValid * 100)
      .. ('\n + average rowUcol correct (VOC measure): %s%% '):format(self.averageUnionValid * 100)
      .. ('\n + global correct: %s%%'):format(self.totalValid * 100)
end

---A picture of 3 planes, without text: each cell is as bright as its share of its row. A bar beside each row shows how
---common the class is.
---@param order? 'score'|'occurrence' what the classes are sorted by; 'score' by default
---@param display? boolean whether to pass it to `image.display`
---@param block? integer the pixels along a cell, 25 by default
---@param margin? integer the pixels for the bars, 200 by default
---@return Tensor picture
function Confusion:render(order, display, block, margin)
   block, margin = check.integer(block or 25, 'block', 1), check.integer(margin or 200, 'margin', 0)
   order = order or 'score'
   check.that(order == 'score' or order == 'occurrence', 'sort mode must be one of: score | occurrence')
   local count, side, shares, samples = self.nclasses, self.nclasses * block, row_shares(self)
   local ranking = select(2, (order == 'score' and shares:diag() or samples):sort(1, true))
   local cells = shares:index(1, ranking):index(2, ranking):view(count, 1, count, 1):repeatTensor(1, block, 1, block)
   cells:select(2, block):fill(0.1)
   cells:select(4, block):fill(0.1)
   local picture = torch.zeros(3, side, side + margin)
   picture:narrow(3, 1, side):copy(cells:view(1, side, side):expand(3, side, side))
   for row, class in ipairs(ranking:totable()) do
      local length = math.floor(margin * samples[class] / math.max(samples:max(), 1))
      if length > 0 then picture[3]:narrow(1, (row - 1) * block + 1, block):narrow(2, side + 1, length):fill(1) end
   end
   if display then _G.require('image').display { image = picture, legend = 'Confusion matrix by ' .. order } end
   return picture
end
