// The functions that the model may call. They run inside the worker process.

/** @type {import('steerq/tools').Tool<{ timeZone?: string }>} */
const currentTime = {
  name: 'current_time',
  description: 'Tell the date and time in a time zone',
  // A JSON Schema. Arguments are checked against it before `execute` runs.
  parameters: {
    type: 'object',
    properties: { timeZone: { type: 'string', description: 'An IANA name such as Europe/Paris; UTC if left out' } },
  },
  // Safe to run again after a crash. Leave this out of a tool that changes something.
  idempotent: true,
  // Return text or any JSON value, or a promise of one. The model reads what is thrown, too.
  execute({ timeZone = 'UTC' }) {
    return new Date().toLocaleString('en-GB', { timeZone, dateStyle: 'full', timeStyle: 'long' });
  },
};

export default [currentTime];
