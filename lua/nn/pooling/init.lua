for _, part in ipairs { 'max', 'average', 'fractional', 'unpooling', 'subsampling', 'norms' } do
   require('nn.pooling.' .. part)
end
