// Runs steps that are large enough to share, until a worker has had a part or there can be none.

export async function checkThreads({ init, shutdown, GraphBuilder, Session, ones }) {
  // The test puts code in front of the workers' script that reports their tiles here.
  let isShared = false;
  new BroadcastChannel("tiles").onmessage = () => {
    isShared = true;
  };
  await init({ threads: 3 });
  const b = new GraphBuilder();
  // Long names, messages and unseeded noise all take the heap through APIs that refuse shared memory.
  const name = "a name that is long enough for a decoder: ü";
  const x = b.input(name, { dtype: "float32", shape: [256, 256] });
  const [noise] = b.op("RandomUniformLike", [x]);
  const graph = b.build({ y: b.matmul(x, x), noise });
  const session = await Session.create(new Blob([await graph.toOnnx()]));

  let isRight = session.inputs[0].name === name;
  let started;
  do {
    const { y } = session.runSync({ [name]: ones([256, 256]) });
    isRight &&= y.data.every((element) => element === 256);
    await new Promise((resolve) => setTimeout(resolve, 5));
    started = await init();
  } while (started.threads > 1 && !isShared);
  const code = await session.run({}).catch((error) => error.code);
  await shutdown();
  return { threads: started.threads, notes: started.notes, isRight, code };
}
