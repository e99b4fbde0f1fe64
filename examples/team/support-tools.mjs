const parameters = { type: 'object', properties: { order: { type: 'string' } }, required: ['order'] };

// Both tools return fake results.
export default [
  {
    name: 'find_order',
    description: 'Find an order by its number',
    parameters,
    idempotent: true,
    execute: ({ order }) => ({ order, status: 'shipped' }),
  },
  {
    name: 'refund',
    description: 'Refund an order in full',
    parameters,
    execute: ({ order }) => `Refunded order ${order}.`,
  },
];
