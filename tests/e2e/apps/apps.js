// Small apps, each with one ordinary mistake. Usage: apps.js NAME [mended]
const axios = require('axios').create({ baseURL: 'http://shop.test' });
const { randomUUID } = require('crypto');
const { setTimeout: sleep } = require('timers/promises');

const mended = process.argv.length > 3;

async function retrying(send, { tries = 3, obeys = true } = {}) {
  for (let number = 1; ; number++) {
    try {
      return await send();
    } catch (error) {
      if (number === tries) throw error;
      await sleep(Math.max(20 * 2 ** number, obeys * 1000 * (error.response?.headers['retry-after'] ?? 0)));
    }
  }
}

const apps = {
  async last_call() {
    for (const id of [1, 2, 3]) await retrying(() => axios.put(`/parts/${id}`, 'data'));
    await retrying(() => axios.put('/parts/4', 'the rest'), { tries: mended ? 3 : 1 });
  },
  async one_operation() {
    const call = (method) => axios.post('/rpc', { jsonrpc: '2.0', id: 1, method });
    await retrying(() => call('eth_getBalance'));
    await retrying(() => call('accounts.list'), { tries: mended ? 3 : 1 });
  },
  async new_key() {
    const key = randomUUID();
    await retrying(() => axios.post('/orders', { item: 7 }, { headers: { 'Idempotency-Key': mended ? key : randomUUID() } }));
  },
  impatient: () => retrying(() => axios.get('/rates'), { tries: 2, obeys: mended }),
};

apps[process.argv[2]]();
