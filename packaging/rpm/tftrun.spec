# The packages are those of the Debian packaging. Libraries that a plugin opens at run time are required by
# their sonames, which Fedora, RHEL and openSUSE share while their package names differ.
%if 0%{?__isa_bits} == 64
%global bits ()(64bit)
%endif
%global library libtftrun1%{?_isa} = %{version}-%{release}
%global __provides_exclude_from ^%{_libdir}/tftrun-1/
# Fedora keeps Open MPI off the loader's path, and marks its soname so. The package is required by name instead.
%global __requires_exclude ^libmpi\\.so

Name:           tftrun
Version:        0.1.0
Release:        1%{?dist}
Summary:        Time series forecasts with a Temporal Fusion Transformer
License:        MIT
Source0:        %{name}-%{version}.tar.gz
BuildRequires:  cmake >= 3.16, gcc, ninja-build, openmpi-devel
BuildRequires:  pkgconfig(jansson), pkgconfig(libpq), pkgconfig(yaml-0.1), pkgconfig(zlib)
Requires:       %{library}
Requires:       tftrun-cpu-openblas%{?_isa} = %{version}-%{release}
Recommends:     tftrun-cuda-sm52, tftrun-cuda-sm75plus
Suggests:       tftrun-mpi, tftrun-postgres, tftrun-svm

%description
tftrun trains a Temporal Fusion Transformer on a table of time series, forecasts
it and explains the forecast, on an NVIDIA GPU or on the CPU. This package holds
the command, its graphs and its manual.

%package -n libtftrun1
Summary:        Runtime for model and pipeline graphs
Requires:       (tzdata or timezone)
Recommends:     tftrun-cpu-openblas

%description -n libtftrun1
The library of tftrun, and the plugins that need no heavy libraries.

%package -n libtftrun-devel
Summary:        Headers and examples for tftrun
Requires:       %{library}

%description -n libtftrun-devel
The headers, the files for pkg-config and CMake, and examples of a plugin, a
backend and a program that embeds the library.

%package cpu-openblas
Summary:        tftrun backend for the CPU
Requires:       %{library}, libopenblas.so.0%{?bits}

%description cpu-openblas
Runs graphs on any processor, and whatever another backend has no kernel for.

%package cuda-sm52
Summary:        tftrun backend for NVIDIA cards before Turing
Requires:       %{library}
Suggests:       (libnvrtc.so.12%{?bits} or libnvrtc.so.11.2%{?bits})

%description cuda-sm52
Serves compute capabilities 3.5 to 7.2. It needs NVIDIA's driver and NVRTC 12 or
11; cards before 5.0 need 11, and NVRTC 13 serves none of them.

%package cuda-sm75plus
Summary:        tftrun backend for NVIDIA cards from Turing on
Requires:       %{library}
Suggests:       (libnvrtc.so.12%{?bits} or libnvrtc.so.13%{?bits})

%description cuda-sm75plus
Serves compute capability 7.5 and later, with tensor cores. It needs NVIDIA's
driver and NVRTC; from compute 10.0 on, that is NVRTC 12.8 or later.

%package postgres
Summary:        tftrun plugin for PostgreSQL
Requires:       %{library}, libpq.so.5%{?bits}

%description postgres
Lets graphs read and write the tables of a PostgreSQL database.

%package svm
Summary:        tftrun plugin for support vector machines
Requires:       %{library}, (libsvm.so.3%{?bits} or libsvm.so.4%{?bits} or libsvm.so.2%{?bits})

%description svm
Lets graphs train and apply support vector classifiers.

%package mpi
Summary:        tftrun plugin for several cards and machines
Requires:       %{library}, openmpi%{?_isa}

%description mpi
Lets the processes that mpirun or srun has started share the work of one graph.

%prep
%setup -q

%build
%{?_openmpi_load}
CFLAGS="%{optflags}" LDFLAGS="%{?build_ldflags}" cmake -S . -B build -G Ninja \
    -DCMAKE_BUILD_TYPE=None -DCMAKE_SKIP_RPATH=ON -DCMAKE_INSTALL_PREFIX=%{_prefix} \
    -DCMAKE_INSTALL_LIBDIR=%{_lib} -DTFTRUN_PKG_CONFIG_DIR=%{_lib}/pkgconfig
cmake --build build %{?_smp_mflags}

%install
%{?_openmpi_load}
DESTDIR=%{buildroot} cmake --install build
# This leaves the list of the plugins that have no package of their own.
DESTDIR=$PWD/listed cmake --install build --component libtftrun1

%post -n libtftrun1 -p /sbin/ldconfig
%postun -n libtftrun1 -p /sbin/ldconfig

%files
%{_bindir}/tftrun
%dir %{_datadir}/tftrun
%{_datadir}/tftrun/graphs
%{_datadir}/tftrun/graph.schema.json
%{_datadir}/bash-completion
%{_datadir}/zsh
%{_mandir}/man*/tftrun*
%doc %{_datadir}/doc/tftrun

%files -n libtftrun1 -f build/install_manifest_libtftrun1.txt
%license LICENSE
%dir %{_libdir}/tftrun-1

%files -n libtftrun-devel
%{_includedir}/tftrun
%{_libdir}/libtftrun.so
%{_libdir}/cmake/tftrun
%{_libdir}/pkgconfig/tftrun.pc
%dir %{_datadir}/tftrun
%{_datadir}/tftrun/examples

%files cpu-openblas
%{_libdir}/tftrun-1/cpu_openblas.so

%files cuda-sm52
%{_libdir}/tftrun-1/cuda_sm52.so

%files cuda-sm75plus
%{_libdir}/tftrun-1/cuda_sm75plus.so

%files postgres
%{_libdir}/tftrun-1/postgres.so

%files svm
%{_libdir}/tftrun-1/svm.so

%files mpi
%{_libdir}/tftrun-1/ranks
