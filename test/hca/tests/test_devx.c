/* SPDX-License-Identifier: BSD-3-Clause */
/* What the kernel and the firmware refuse of DevX queues. DPDK's driver tests what they accept. */
#include "fixture.h"
#include "packet/field.h"

#define CONTEXT 0x100
#define WQ (CONTEXT + 0x180)
#define RING_BYTES 4096
#define BAD_PARAMETER 0x3
#define BAD_RESOURCE 0x5
#define BAD_STATE 0x9

enum {
	RESET,
	READY
};

struct command {
	uint8_t in[512], out[64];
};

struct made {
	struct mlx5dv_devx_obj *object;
	uint32_t number;
};

static struct command
command_of(uint16_t opcode)
{
	struct command command = {0};

	field_put(command.in, FIELD(0, 16), opcode);
	return command;
}

static struct mlx5dv_devx_obj *
try_create(struct command *command)
{
	return mlx5dv_devx_obj_create(far.context, command->in, sizeof(command->in), command->out,
				      sizeof(command->out));
}

static struct made
create(struct command command)
{
	struct mlx5dv_devx_obj *object = KEEP(try_create(&command), mlx5dv_devx_obj_destroy);

	return (struct made){object, field_get(command.out, FIELD(0x48, 24))};
}

static void
assert_firmware_refuses(struct command command, uint8_t status)
{
	assert_refused(try_create(&command), EREMOTEIO);
	assert_int_equal(command.out[0], status);
}

/* The ring is at the start of a umem, and the doorbell records are at `records`. */
static struct command
rq_command(unsigned int log_size, uint64_t records)
{
	static uint8_t memory[2 * RING_BYTES] __attribute__((aligned(RING_BYTES)));
	struct mlx5dv_devx_umem *umem = KEEP(
		mlx5dv_devx_umem_reg(far.context, memory, sizeof(memory), IBV_ACCESS_LOCAL_WRITE),
		mlx5dv_devx_umem_dereg);
	struct command command = command_of(0x908);
	struct mlx5dv_cq cq = {0};
	struct mlx5dv_pd pd = {0};
	struct mlx5dv_obj objects = {.cq = {far.receive_cq, &cq}, .pd = {far.pd, &pd}};

	assert_int_equal(mlx5dv_init_obj(&objects, MLX5DV_OBJ_CQ | MLX5DV_OBJ_PD), 0);
	field_put(command.in, FIELD(CONTEXT + 0x48, 24), cq.cqn);
	field_put(command.in, FIELD(WQ, 4), 1);
	field_put(command.in, FIELD(WQ + 0x48, 24), pd.pdn);
	field_put(command.in, FIELD(WQ + 0x80, 64), records);
	field_put(command.in, FIELD(WQ + 0x10c, 4), 4);
	field_put(command.in, FIELD(WQ + 0x11b, 5), log_size);
	field_put(command.in, FIELD(WQ + 0x140, 32), umem->umem_id);
	field_put(command.in, FIELD(WQ + 0x160, 32), umem->umem_id);
	return command;
}

static struct command
rqt_command(uint32_t rq, unsigned int size, unsigned int max_size)
{
	struct command command = command_of(0x916);

	field_put(command.in, FIELD(CONTEXT + 0xb0, 16), max_size);
	field_put(command.in, FIELD(CONTEXT + 0xd0, 16), size);
	for (unsigned int i = 0; i < size; i++)
		field_put(command.in, FIELD(CONTEXT + 0x780 + 32 * i, 32), rq);
	return command;
}

/* Returns the firmware's status, or else the errno as a negative number. */
static int
move_rq(struct made rq, unsigned int from, unsigned int to)
{
	struct command command = command_of(0x909);
	int ret;

	field_put(command.in, FIELD(0x40, 4), from);
	field_put(command.in, FIELD(0x48, 24), rq.number);
	field_put(command.in, FIELD(CONTEXT + 0x8, 4), to);
	ret = mlx5dv_devx_obj_modify(rq.object, command.in, sizeof(command.in), command.out,
				     sizeof(command.out));
	return ret == EREMOTEIO ? command.out[0] : -ret;
}

TEST(a_ring_and_its_records_lie_inside_their_umem)
{
	create(rq_command(8, 2 * RING_BYTES - 8));
	assert_firmware_refuses(rq_command(10, RING_BYTES), BAD_PARAMETER);
	assert_firmware_refuses(rq_command(8, 2 * RING_BYTES - 4), BAD_PARAMETER);
	assert_firmware_refuses(rq_command(8, UINT64_MAX - 3), BAD_PARAMETER);
}

TEST(a_change_names_its_own_queue_and_that_queues_state)
{
	struct made rq = create(rq_command(8, RING_BYTES));
	struct made other = create(rq_command(8, RING_BYTES));

	assert_int_equal(move_rq((struct made){rq.object, other.number}, RESET, READY), -EINVAL);
	assert_int_equal(move_rq(rq, READY, READY), BAD_STATE);
	assert_int_equal(move_rq(rq, RESET, READY), 0);
	assert_int_equal(move_rq(rq, RESET, READY), BAD_STATE);
}

TEST(an_rq_table_lists_a_power_of_two_of_queues_and_holds_them)
{
	struct made rq = create(rq_command(8, RING_BYTES));

	assert_firmware_refuses(rqt_command(rq.number, 3, 4), BAD_PARAMETER);
	assert_firmware_refuses(rqt_command(rq.number, 4, 2), BAD_PARAMETER);
	assert_firmware_refuses(rqt_command(rq.number + 1, 2, 2), BAD_RESOURCE);
	create(rqt_command(rq.number, 2, 2));
	assert_int_equal(mlx5dv_devx_obj_destroy(rq.object), EBUSY);
}

TEST(a_tis_needs_a_transport_domain)
{
	struct command tis = command_of(0x912);

	assert_firmware_refuses(tis, BAD_RESOURCE);
	field_put(tis.in, FIELD(CONTEXT + 0x128, 24), create(command_of(0x816)).number);
	create(tis);
}

TEST(the_kernel_takes_a_command_by_one_method_and_through_no_tunnel)
{
	struct command domain = command_of(0x816), query = command_of(0x100);

	assert_int_equal(mlx5dv_devx_general_cmd(far.context, domain.in, sizeof(domain.in),
						 domain.out, sizeof(domain.out)),
			 EINVAL);
	assert_refused(try_create(&query), EINVAL);
	field_put(domain.in, FIELD(0x20, 16), 1);
	assert_refused(try_create(&domain), EINVAL);
}
