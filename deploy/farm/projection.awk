# Reads the times of a link's shards, longest first. `link` is the time of that link on one core,
# and `overhead` that of an action, all in milliseconds. Each shard is taken to be one action.
{
    shard[NR] = $1
    total += $1
}

# Each shard goes to the core that is free first.
function makespan(cores,    busy, i, core, idlest, end) {
    for (i = 1; i <= NR; i++) {
        idlest = 1
        for (core = 2; core <= cores; core++) if (busy[core] < busy[idlest]) idlest = core
        busy[idlest] += shard[i] + overhead
        if (busy[idlest] > end) end = busy[idlest]
    }
    return end
}

END {
    serial = link - total
    printf "measured: %d shards take %.1f s, the longest %.1f s; the rest of the link takes %.1f s\n",
        NR, total / 1000, shard[1] / 1000, serial / 1000
    for (cores = 8; cores <= 128; cores *= 4)
        printf "projected for %d cores: %.1f s\n", cores, (serial + makespan(cores)) / 1000
}
