-- Where a profile listens to layers. `forward`, `backward` and containers call a layer's methods through `watch.pcall`,
-- which is Lua's own unless a profile by layer is running.
return { pcall = pcall }
