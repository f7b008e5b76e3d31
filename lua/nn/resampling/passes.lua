local native = require 'nn.native'

---Gives a class both passes of a resampling or a padding.
---@param class table
---@param rule fun(layer: table, input: Tensor): string, ... the last arguments of `native.resample`
return function(class, rule)
   function class:updateOutput(input) return native.resample(self.output, input, rule(self, input)) end

   function class:updateGradInput(input, gradOutput)
      return self.gradInput and native.resample_grad_input(self.gradInput, input, gradOutput, rule(self, input))
   end
end
