import { Context } from "effect"

/** Whom the shop is acting for: the caller of a request, or the requester of a run. */
export class CurrentUser extends Context.Tag("shop/CurrentUser")<
  CurrentUser,
  { readonly tenantId: string; readonly actorId: string }
>() {}
