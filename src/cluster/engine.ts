import { EntityNotAssignedToRunner } from "@effect/cluster/ClusterError"
import { RunnerAddress } from "@effect/cluster/RunnerAddress"
import * as RunnerHealth from "@effect/cluster/RunnerHealth"
import * as RunnerServer from "@effect/cluster/RunnerServer"
import * as Runners from "@effect/cluster/Runners"
import * as Sharding from "@effect/cluster/Sharding"
import * as ShardingConfig from "@effect/cluster/ShardingConfig"
import { SocketServer } from "@effect/platform/SocketServer"
import * as NodeClusterSocket from "@effect/platform-node/NodeClusterSocket"
import * as RpcSerialization from "@effect/rpc/RpcSerialization"
import * as RpcServer from "@effect/rpc/RpcServer"
import type { SqlClient } from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import type { StoreError } from "../contract/StoreError.js"
import type { ListenError } from "./errors.js"
import { layerPool } from "./pool.js"
import type { Settings } from "./settings.js"
import { layerSocket } from "./socket.js"
import { layerStorage } from "./storage.js"

/** Every runner must agree on this, so changing it breaks a rolling restart. */
const SHARDS = 128
/** A message holds only two ids. */
const MAX_MESSAGE_BYTES = 1024 * 1024

const layerShardingConfig = ({ host, failoverAfter }: Settings) =>
  Layer.unwrapEffect(
    Effect.map(SocketServer, ({ address }) =>
      ShardingConfig.layer({
        runnerAddress: Option.some(RunnerAddress.make({ host, port: "port" in address ? address.port : 0 })),
        shardsPerGroup: SHARDS,
        // A frozen runner would keep an advisory lock, which lasts as long as its connection.
        shardLockDisableAdvisory: true,
        shardLockExpiration: failoverAfter,
        shardLockRefreshInterval: failoverAfter / 3,
        refreshAssignmentsInterval: "500 millis",
        entityMessagePollInterval: "500 millis",
        // An entity only has to hand a run to the executor.
        entityTerminationTimeout: "2 seconds"
      })
    )
  )

/** The socket has no authentication. So it can say that a message is in the database, but cannot deliver one. */
const storedMessagesOnly = Layer.effect(
  Sharding.Sharding,
  Effect.map(Sharding.Sharding, (sharding) =>
    Sharding.Sharding.of({
      ...sharding,
      send: ({ envelope: { address } }) => Effect.fail(new EntityNotAssignedToRunner({ address }))
    })
  )
)

/** This process as a runner of @effect/cluster. A runner is alive as long as its heartbeat reaches the database. */
export const layerEngine = (settings: Settings): Layer.Layer<Sharding.Sharding | SqlClient, ListenError | StoreError> =>
  RunnerServer.layer.pipe(
    Layer.provide([storedMessagesOnly, RpcServer.layerProtocolSocketServer]),
    Layer.provideMerge(Sharding.layer),
    Layer.provide([Runners.layerRpc, RunnerHealth.layerNoop]),
    Layer.provide([layerStorage, NodeClusterSocket.layerClientProtocol]),
    Layer.provide([
      layerShardingConfig(settings),
      RpcSerialization.layerNdjsonWith({ maxBufferSize: MAX_MESSAGE_BYTES })
    ]),
    Layer.provide(layerSocket(settings)),
    Layer.provideMerge(layerPool(settings))
  )
