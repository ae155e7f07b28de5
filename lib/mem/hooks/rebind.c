/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Binds the process's calls to the hooks if this library was loaded after glibc, as by dlopen().
 * The dynamic linker has passed the hooks over then, so this writes them into each library's global
 * offset table.
 */

#include <gnu/lib-names.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "mem/hooks/coverage.h"
#include "mem/hooks/hook.h"

/* The linker defines these. */
extern const struct rv_hook first_hook[] __asm__("__start_rove_hooks")
	__attribute__((visibility("hidden")));
extern const struct rv_hook end_of_hooks[] __asm__("__stop_rove_hooks")
	__attribute__((visibility("hidden")));

static bool behind_glibc;
static unsigned long long loads_seen; /* under the lock of dl_iterate_phdr() */

static const ElfW(Phdr) *
	segment_at(const struct dl_phdr_info *library, uint32_t type, uintptr_t addr)
{
	for (int i = 0; i < library->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &library->dlpi_phdr[i];

		if (segment->p_type == type &&
		    addr - library->dlpi_addr - segment->p_vaddr < segment->p_memsz)
			return segment;
	}
	return NULL;
}

/* The dynamic linker protects each page whose end lies within the RELRO segment. */
static void
write_slot(const struct dl_phdr_info *library, void **slot, void *value)
{
	size_t size = getpagesize();
	char *page = (char *)slot - (uintptr_t)slot % size;
	bool read_only = segment_at(library, PT_GNU_RELRO, (uintptr_t)page + size - 1) != NULL;

	if (read_only && mprotect(page, size, PROT_READ | PROT_WRITE) != 0)
		return;
	__atomic_store_n(slot, value, __ATOMIC_RELAXED);
	if (read_only)
		mprotect(page, size, PROT_READ);
}

/* A slot that is not bound yet points into its own library. Another library's hook is left alone.
 */
static void
rebind_slot(const struct dl_phdr_info *library, void **slot, const char *name)
{
	for (const struct rv_hook *hook = first_hook; hook < end_of_hooks; hook++)
		if (strcmp(name, hook->name) == 0 &&
		    (*slot == *hook->next ||
		     segment_at(library, PT_LOAD, (uintptr_t)*slot) != NULL))
			write_slot(library, slot, hook->function);
}

static uintptr_t
dynamic_entry(const struct link_map *map, ElfW(Sxword) tag)
{
	const ElfW(Dyn) *entry = map->l_ld;

	while (entry->d_tag != DT_NULL && entry->d_tag != tag)
		entry++;
	return entry->d_tag == tag ? entry->d_un.d_ptr : 0;
}

/* Only a symbol that the library imports is rebound, and only in a slot that may be written. */
static void
rebind_table(const struct dl_phdr_info *library, const struct link_map *map, ElfW(Sxword) table_tag,
	     ElfW(Sxword) size_tag)
{
	const ElfW(Rela) *table = (const void *)dynamic_entry(map, table_tag);
	const ElfW(Sym) *symbols = (const void *)dynamic_entry(map, DT_SYMTAB);
	const char *names = (const char *)dynamic_entry(map, DT_STRTAB);
	size_t count = dynamic_entry(map, size_tag) / sizeof(*table);

	if (table == NULL || symbols == NULL ||
	    segment_at(library, PT_LOAD, (uintptr_t)table) == NULL)
		return;
	for (size_t i = 0; i < count; i++) {
		const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
		uintptr_t slot = map->l_addr + table[i].r_offset;

		if (symbol->st_name != 0 && symbol->st_shndx == SHN_UNDEF &&
		    (segment_at(library, PT_LOAD, slot)->p_flags & PF_W))
			rebind_slot(library, (void **)slot, names + symbol->st_name);
	}
}

/* _dl_find_object() fails for a library that another thread is still relocating. */
static int
rebind_library(struct dl_phdr_info *library, size_t size __attribute__((unused)), void *begun)
{
	struct dl_find_object found;

	if (!*(bool *)begun) {
		if (library->dlpi_adds == loads_seen)
			return 1;
		loads_seen = library->dlpi_adds;
		*(bool *)begun = true;
	}
	if (_dl_find_object((void *)library->dlpi_phdr, &found) != 0) {
		loads_seen = 0;
	} else if (found.dlfo_link_map->l_ld != NULL) {
		rebind_table(library, found.dlfo_link_map, DT_JMPREL, DT_PLTRELSZ);
		rebind_table(library, found.dlfo_link_map, DT_RELA, DT_RELASZ);
	}
	return 0;
}

static int
note_which_is_first(struct dl_phdr_info *library, size_t size __attribute__((unused)),
		    void *in_glibc)
{
	behind_glibc = segment_at(library, PT_LOAD, (uintptr_t)in_glibc) != NULL;
	return behind_glibc || segment_at(library, PT_LOAD, (uintptr_t)first_hook) != NULL;
}

/*
 * A hook now comes before every other library's function of its name. A program that is not
 * position-independent may export its own stub for the function, which would lead back to the hook.
 */
static __attribute__((constructor)) void
find_place(void)
{
	void *glibc = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);

	dl_iterate_phdr(note_which_is_first, dlsym(glibc, "munmap"));
	for (const struct rv_hook *hook = first_hook; behind_glibc && hook < end_of_hooks; hook++) {
		void *first = dlsym(RTLD_DEFAULT, hook->name);
		const ElfW(Sym) *symbol = NULL;

		dladdr1(first, &(Dl_info){0}, (void **)&symbol, RTLD_DL_SYMENT);
		*hook->next = symbol != NULL && symbol->st_shndx != SHN_UNDEF ?
				      first :
				      dlsym(glibc, hook->name);
	}
}

void
rv_hooks_bind(void)
{
	if (behind_glibc)
		dl_iterate_phdr(rebind_library, &(bool){false});
}
