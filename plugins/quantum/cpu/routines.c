/* The routines under the name ROUTINES, for the instruction set and the SCALAR that this file is compiled with. */
#include "routines.h"

#include "closed_form.h"
#include "fidelities.h"
#include "states.h"

const cpu_routines ROUTINES = {prepare_state, find_fidelities, multiply_qubits, sizeof(tile_scratch)};
