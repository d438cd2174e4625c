//! OpenCL C: atomics, and operations across subgroups and workgroups.

use madder_emu::Grid;

use crate::harness::*;
use crate::{kernel, kernels, kernels_by};

#[test]
fn old_atomics_work_on_global_and_local_memory() {
    let program = kernel(
        "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
        #pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
        kernel void k(global const int *in, global int *ints, global ulong *longs) {
            local int own[2];
            int x = in[get_global_id(0)];
            if (get_local_id(0) == 0) own[0] = own[1] = 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            atomic_inc(&own[0]);
            atomic_max(&own[1], x);
            barrier(CLK_LOCAL_MEM_FENCE);
            if (get_local_id(0) == 0) { atomic_add(&ints[0], own[0]); atomic_max(&ints[1], own[1]); }
            atomic_min(&ints[2], x);
            atomic_min((global uint *)&ints[3], (uint)x);
            atomic_xor(&ints[4], x);
            atomic_dec(&ints[5]);
            for (int seen = 0, found; (found = atomic_cmpxchg(&ints[6], seen, seen + 3)) != seen;) seen = found;
            atom_add(&longs[0], (ulong)(uint)x);
            atom_max(&longs[1], (ulong)(uint)x << 8);
        }",
    );
    let words = noise(128);
    let (signed, unsigned) = (words.iter().map(|&x| x as i32), words.iter().map(|&x| u64::from(x)));
    let ints = [
        128,
        signed.clone().max().unwrap(),
        signed.clone().min().unwrap(),
        unsigned.clone().min().unwrap() as i32,
        signed.fold(0, |all, x| all ^ x),
        -128,
        384,
    ];
    let longs = changed([0, 0], [unsigned.clone().sum(), unsigned.max().unwrap() << 8]);
    program.run(128, 64, &[input(&words), changed([0, 0, 0, -1, 0, 0, 0], ints), longs]);
}

#[test]
fn c11_atomics_take_orders_and_scopes() {
    let program = kernels(
        "CL2.0",
        &["kernel void k(global atomic_uint *counters, global atomic_float *number) {
            uint i = get_global_id(0);
            atomic_fetch_add_explicit(&counters[0], i, memory_order_acq_rel, memory_scope_device);
            atomic_fetch_or_explicit(&counters[1], 1u << i % 20, memory_order_relaxed, memory_scope_work_group);
            atomic_fetch_max(&counters[2], i);
            uint seen = atomic_load_explicit(&counters[3], memory_order_acquire);
            while (!atomic_compare_exchange_strong(&counters[3], &seen, seen + 2)) {}
            atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_release, memory_scope_device);
            if (i == 5) atomic_store(&counters[4], (uint)atomic_exchange(number, 1.5f));
        }"],
    );
    program.run(40, 40, &[changed([0u32; 5], [780, 0xf_ffff, 39, 80, 7]), changed([7f32], [1.5])]);
}

#[test]
fn workgroups_reduce_scan_and_broadcast() {
    let program = kernels(
        "CL2.0",
        &["kernel void k(global const uint *in, global uint8 *out) {
            uint x = in[get_global_id(0)] >> 12;
            out[get_global_id(0)] = (uint8)(work_group_reduce_add(x), work_group_scan_inclusive_max(x),
                work_group_scan_exclusive_add(x), work_group_broadcast(x, 70), work_group_any(x % 128 == 5) != 0,
                work_group_all(x > 9000) != 0, (uint)work_group_reduce_min((float)x),
                work_group_reduce_add((ulong)x << 30) >> 32);
        }"],
    );
    let numbers: Vec<u32> = noise(200).iter().map(|x| x >> 12).collect();
    let expected = numbers.chunks(100).flat_map(|group| {
        let (all, sum) = (group.iter().copied(), group.iter().sum::<u32>());
        let votes = [group.iter().any(|x| x % 128 == 5), group.iter().all(|&x| x > 9000)].map(u32::from);
        (0..100).map(move |i| {
            let (greatest, before) = (all.clone().take(i + 1).max().unwrap(), all.clone().take(i).sum());
            [sum, greatest, before, group[70], votes[0], votes[1], all.clone().min().unwrap(), sum >> 2]
        })
    });
    program.run(200, 100, &[input(noise(200)), output(expected)]);
}

#[test]
fn the_last_subgroup_may_be_partial() {
    let program = kernels(
        "CL2.0",
        &["#pragma OPENCL EXTENSION cl_khr_subgroups : enable
        kernel void k(global uint8 *out) {
            uint i = get_local_id(0);
            out[i] = (uint8)(get_sub_group_size(), get_max_sub_group_size(), get_num_sub_groups(), get_sub_group_id(),
                get_sub_group_local_id(), sub_group_reduce_add(i), sub_group_scan_exclusive_add(1u),
                sub_group_broadcast(i, 3));
            sub_group_barrier(CLK_LOCAL_MEM_FENCE);
        }"],
    );
    program.run_by_wave(Grid::linear(75, 75), |lanes| {
        let row = |i: u32| {
            let members = i / lanes * lanes..(i / lanes * lanes + lanes).min(75);
            let (size, first) = (members.len() as u32, members.start);
            [size, lanes, 75u32.div_ceil(lanes), i / lanes, i % lanes, members.sum(), i % lanes, first + 3]
        };
        vec![output((0..75).map(row))]
    });
}

#[test]
fn workgroups_copy_with_and_without_strides() {
    // Clang 22 declares this array with one element.
    let program = kernels_by(
        &["clang-15"],
        "CL1.2",
        &["kernel void k(global const ushort2 *in, global ushort2 *out) {
            local ushort2 staged[150];
            event_t event = async_work_group_strided_copy(staged, in, 150, 2, 0);
            wait_group_events(1, &event);
            event = async_work_group_copy(out, staged, 150, 0);
            wait_group_events(1, &event);
        }"],
    );
    program.run(96, 96, &[input(noise(300)), output(noise(300).iter().step_by(2))]);
}
