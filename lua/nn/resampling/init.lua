require 'nn.resampling.padding'
require 'nn.resampling.upsampling'
