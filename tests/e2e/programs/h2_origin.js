// An HTTP/2 server. Arguments: certificate, key. Prints its port.
const fs = require('fs');
const tries = {};
const [cert, key] = process.argv.slice(2).map((path) => fs.readFileSync(path));
const server = require('http2').createSecureServer({ cert, key });

let sessions = 0;
server.on('session', (session) => { session.number = ++sessions; });
server.on('stream', (stream, headers) => {
  const path = headers[':path'];
  const body = [];
  tries[path] = (tries[path] || 0) + 1;
  stream.on('error', () => {});
  stream.on('data', (piece) => body.push(piece));
  stream.on('end', () => {
    if (path === '/cut') {
      stream.respond({ ':status': 200 });
      stream.write('some');
      setTimeout(() => stream.destroy(new Error('cut')), 200);
    } else if (path === '/bad-first-session') {
      stream.respond({ ':status': stream.session.number === 1 ? 503 : 200 });
      stream.end(String(stream.session.number));
    } else if (tries[path] === 1) {
      stream.respond({ ':status': 503, 'content-length': 0 }, { endStream: true });
    } else {
      stream.respond({ ':status': 200 }, { waitForTrailers: true });
      stream.on('wantTrailers', () => stream.sendTrailers({ 'x-sum': '1' }));
      stream.end(Buffer.concat(body));
    }
  });
});
server.listen(0, '127.0.0.1', () => console.log(server.address().port));
