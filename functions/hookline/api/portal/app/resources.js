// What the views read from the API, and how often.

import { useLive } from "app/live";
import { isDraining, paceOf } from "app/pace";

const STATS_EVERY_MS = 60_000;

const data = (path, query) => async (get) => (await get(path, query)).data;

export const usePartnerItself = () => useLive("partner", data("/me"));

export const useCatalog = () => useLive("catalog", data("/event-types"));

export const useEndpoints = () => useLive("endpoints", data("/endpoints"), (rows) => paceOf(rows.some(isDraining)));

export const useEndpoint = (endpoint) =>
  useLive(`endpoint ${endpoint}`, data("/me", { endpoint }), ({ health }) =>
    paceOf(isDraining(health) || health.ping_pending),
  );

export const useStats = (endpoint) => useLive(`stats ${endpoint}`, (get) => get("/stats", { endpoint, days: 30 }), () => STATS_EVERY_MS);

export const useExample = (endpoint, type) => useLive(`example ${endpoint} ${type}`, data("/examples", { endpoint, type }));

export const useDelivery = (endpoint, sequence) =>
  useLive(`delivery ${endpoint} ${sequence}`, data(`/deliveries/${sequence}`, { endpoint }), ({ status }) =>
    status === "pending" ? paceOf(false) : Infinity,
  );

/** Returns an endpoint's row of the list, for the facts that only the list has, which seldom change. */
export const useEndpointRow = (name) => useLive("endpoints", data("/endpoints")).data?.find((row) => row.name === name);
