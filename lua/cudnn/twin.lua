local function keep(layer) return layer end

---Defines a class of cudnn's. Scripts call `clearDesc` before they save, though no descriptor is in a field here.
---@param name string
---@param parent? string by default, nn's class of that name
---@return table class
---@return table parent
return function(name, parent)
   local class, inherited = torch.class('cudnn.' .. name, parent or ('nn.' .. name))
   class.clearDesc = keep
   return class, inherited
end
