types:
  Money: {type: decimal, scale: 2, minimum: 0}
