// The statuses of endpoints and events. What they mean for one endpoint or event is for the API to say.

/** Returns whether the endpoint is held or disconnected, so that nothing is sent, not even a ping. */
export const hasStopped = (status) => status === "held" || status === "disconnected";

export const STATUSES = {
  pending: { tone: "warn", label: "Pending" },
  delivered: { tone: "good", label: "Delivered" },
  dead: { tone: "bad", label: "Given up" },
  superseded: { tone: "plain", label: "Superseded" },
  cancelled: { tone: "plain", label: "Cancelled" },
};
