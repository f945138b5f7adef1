import {
  HttpApi,
  HttpApiBuilder,
  HttpApiEndpoint,
  HttpApiError,
  HttpApiGroup,
  HttpApiMiddleware,
  HttpApiSecurity,
  OpenApi
} from "@effect/platform"
import { Effect, Layer, Schema } from "effect"
import { Api, Authenticator, Server } from "effect-harness/http"
import { CurrentUser } from "./CurrentUser.js"
import { Order, Orders } from "./Orders.js"

class SignedIn extends HttpApiMiddleware.Tag<SignedIn>()("shop/SignedIn", {
  failure: HttpApiError.Unauthorized,
  provides: CurrentUser,
  security: { bearer: HttpApiSecurity.bearer }
}) {}

const SignedInLive = Layer.effect(
  SignedIn,
  Effect.map(Authenticator.Authenticator, ({ authenticate }) =>
    SignedIn.of({ bearer: (token) => Effect.mapError(authenticate(token), () => new HttpApiError.Unauthorized()) })
  )
)

const orders = HttpApiGroup.make("orders")
  .add(HttpApiEndpoint.get("list", "/orders").addSuccess(Schema.Array(Order)))
  .add(HttpApiEndpoint.post("place", "/orders").setPayload(Order.pick("id", "cents")))
  .middleware(SignedIn)

/** One API, one OpenAPI document and one derived client, for the shop's routes and the harness's. */
export const ShopApi = HttpApi.make("shop")
  .add(orders)
  .addHttpApi(Api.prefix("/agents"))
  .annotate(OpenApi.Title, "Shop")

const OrdersLive = HttpApiBuilder.group(ShopApi, "orders", (handlers) =>
  handlers
    .handle("list", () => Effect.orDie(Orders.list()))
    .handle("place", ({ payload }) => Effect.orDie(Orders.place(payload.id, payload.cents)))
)

export const ApiLive = HttpApiBuilder.api(ShopApi).pipe(
  Layer.provide([Layer.provide(OrdersLive, SignedInLive), Server.layerHandlers(ShopApi, { console: true })])
)
