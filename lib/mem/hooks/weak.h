/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Makes the library's own calls to the functions that it hooks weak references. Given a strong one,
 * the linker would take librove.so to need itself, and keep it in a program that links librove.a.
 * Every source of the library is compiled with this header.
 */

__asm__(".weak dlclose, ioctl, mmap64, mprotect, munmap\n"
	".weak pthread_sigmask, sigaction, signal, syscall");
