import { Fragment } from "react";
import type { Schemas } from "../../api/types";
import { bytes, gbps, percent, plural } from "../../lib/format";
import { heatColour } from "../../lib/vocabulary";

type Tier = Schemas["TierUse"];

const WIDTH = 1000;
const BAND_HEIGHT = 76;
const MOST_BOXES = 32;
const MOST_NAMED = 8;
const VERTICES: Record<string, [one: string, many: string]> = {
  gpu: ["GPU", "GPUs"],
  nvswitch: ["scale-up switch", "scale-up switches"],
  leaf: ["leaf", "leaves"],
  spine: ["spine", "spines"],
  core: ["core switch", "core switches"],
};

export const TIER_NAMES: Record<Tier["tier"], string> = {
  scale_up: "Scale-up",
  nic: "GPU to leaf",
  leaf_spine: "Leaf to spine",
  spine_core: "Spine to core",
};

/** Links idle through most of a step, so a linear ramp would paint every fabric alike. */
export const loadColour = (utilization: number) => heatColour(Math.sqrt(utilization));

const boxes = (vertices: number) => Math.max(1, Math.min(vertices, MOST_BOXES));

function Level({ kind, vertices }: { kind: string; vertices: number }) {
  const [one, many] = VERTICES[kind] ?? [kind, kind];
  return (
    <>
      <strong className="fabric-name">{plural(vertices, one, many)}</strong>
      <div className="fabric-level">
        {Array.from({ length: boxes(vertices) }, (_, index) => (
          <span key={index} className={vertices > MOST_BOXES ? "several" : undefined}>
            {vertices <= MOST_NAMED && `${kind}${index}`}
          </span>
        ))}
      </div>
      <span />
    </>
  );
}

/** One strand for each run of cables. Leaves and spines reach every switch above them; a GPU reaches its own. */
function Band({ tier, hanging }: { tier: Tier; hanging?: boolean }) {
  const { profile, links } = tier;
  const [near, far] = hanging ? [0, BAND_HEIGHT] : [BAND_HEIGHT, 0];
  const [lower, upper] = [boxes(tier.lower_count), boxes(tier.upper_count)];
  const centre = (box: number, of: number) => ((Math.floor(box) + 0.5) * WIDTH) / of;
  const strand = (run: number) => {
    const place = (run + 0.5) / profile.length;
    const direct = tier.upper === "gpu";
    const target = tier.lower === "gpu" ? (place * upper + (direct ? 1 : 0)) % upper : run % upper;
    const [from, to] = [profile.length > lower ? place * WIDTH : centre(place * lower, lower), centre(target, upper)];
    return `M${from} ${near}C${from} ${BAND_HEIGHT / 2} ${to} ${BAND_HEIGHT / 2} ${to} ${far}`;
  };
  const busiestLast = [...profile.entries()].sort(([, a], [, b]) => a - b);
  return (
    <>
      <span className="fabric-name muted small">
        {plural(links, "cable")}
        <br />
        of {gbps(tier.link_gbps)}
      </span>
      <svg
        viewBox={`0 0 ${WIDTH} ${BAND_HEIGHT}`}
        height={BAND_HEIGHT}
        preserveAspectRatio="none"
        role="img"
        aria-label={`${TIER_NAMES[tier.tier]}: the busiest cable is ${percent(tier.peak_utilization)} busy`}
      >
        {busiestLast.map(([run, utilization]) => (
          <path
            key={run}
            d={strand(run)}
            style={{ stroke: utilization > 0 ? loadColour(utilization) : "var(--line-strong)" }}
          >
            <title>{`Run ${run + 1} of ${profile.length}: up to ${percent(utilization)} busy`}</title>
          </path>
        ))}
      </svg>
      <span className="small">
        {tier.carried_bytes > 0 ? (
          <>
            <strong>{percent(tier.peak_utilization)}</strong> busy at most
            <br />
            <span className="muted">
              {percent(tier.mean_utilization)} mean, {bytes(tier.carried_bytes)}
            </span>
          </>
        ) : (
          <span className="muted">No traffic crosses this tier</span>
        )}
      </span>
    </>
  );
}

/** The switched tiers above the GPUs and the scale-up tier below. Its size does not grow with the cluster. */
export function FabricPicture({ tiers }: { tiers: readonly Tier[] }) {
  const scaleUp = tiers.find(({ tier }) => tier === "scale_up");
  const gpus = tiers.find(({ lower }) => lower === "gpu")?.lower_count;
  return (
    <div className="fabric">
      {tiers
        .filter((tier) => tier !== scaleUp)
        .reverse()
        .map((tier) => (
          <Fragment key={tier.tier}>
            <Level kind={tier.upper} vertices={tier.upper_count} />
            <Band tier={tier} />
          </Fragment>
        ))}
      {gpus !== undefined && <Level kind="gpu" vertices={gpus} />}
      {scaleUp && <Band tier={scaleUp} hanging />}
      {scaleUp && <Level kind={scaleUp.upper} vertices={scaleUp.upper_count} />}
    </div>
  );
}
