-- Needs no read beforehand, so it can go with any commit.
function ops.drop_parcels(conversation, batch)
  local index = 'parcels:' .. conversation
  for _, stored in ipairs(call('HVALS', index)) do
    local parcel = cjson.decode(stored)
    if parcel.batch == batch then
      for part = 0, parcel.parts - 1 do ops.discard('parcel:' .. conversation .. ':' .. parcel.id .. ':' .. part) end
      call('HDEL', index, parcel.id)
    end
  end
end
