#!/bin/sh
# The one build recipe, for the host and for the Docker image.
#
#   build.sh PREFIX VARIANT STAGE...
#
# Run it in a build context: a copy of this folder with sources/ and generated/ added.
# VARIANT is "release", "sanitize" (ASan in strongSwan, and UBSan too in our code) or "stock"
# (unpatched strongSwan with its ml plugin). The two libraries are built side by side, since
# each has long steps that use one core; the plugins follow.
set -eu

prefix=$1
variant=$2
shift 2
context=$PWD
jobs=$(nproc)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# Background jobs ignore Ctrl-C, but stop once their folder is gone.
trap 'exit 130' INT TERM

# The dialect is fixed and no warning is an error, so that a newer compiler builds this too.
# `make lint` compiles our C with warnings as errors.
cflags="-std=gnu17 -O2"
own_cflags=""
if [ "$variant" = sanitize ]; then
    cflags="-std=gnu17 -O1 -g1 -fsanitize=address -fno-omit-frame-pointer"
    own_cflags="-fsanitize=undefined -fno-sanitize-recover=all"
fi

# tar keeps the timestamps; without them strongSwan's make would ask for automake.
unpack() {
    mkdir "$work/$1"
    tar -xf "$context/sources/$1" -C "$work/$1" --strip-components=1 --no-same-owner
    cd "$work/$1"
}

liboqs() {
    unpack liboqs
    # The crate holds the library one folder down.
    if [ -d liboqs ]; then cd liboqs; fi
    cmake -S . -B build -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR=lib \
        -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_C_FLAGS=-pipe \
        -DCMAKE_BUILD_TYPE=Release -DCMAKE_POSITION_INDEPENDENT_CODE=ON \
        -DOQS_BUILD_ONLY_LIB=ON -DOQS_DIST_BUILD=ON -DOQS_ENABLE_KEM_HQC=ON \
        -DOQS_STRICT_WARNINGS=OFF -DOQS_MINIMAL_BUILD="$(cat "$context/generated/liboqs-algorithms")"
    cmake --build build --parallel "$jobs" --target oqs
    cmake --install build
}

strongswan() {
    unpack strongswan
    if [ "$variant" != stock ]; then
        for change in "$context"/patches/*.patch; do patch -p1 --fuzz=0 <"$change"; done
    fi
    # A relative pid folder gives each daemon its own, without a mount namespace.
    ./configure CFLAGS="$cflags" --prefix="$prefix" --sysconfdir="$prefix/etc" \
        --libdir="$prefix/lib" --libexecdir="$prefix/libexec" --with-piddir=. \
        --with-dev-headers="$prefix/include/strongswan" --with-systemdsystemunitdir=no \
        --disable-defaults --disable-static --disable-dependency-tracking --disable-warnings \
        --enable-charon --enable-ikev2 --enable-pki --enable-swanctl --enable-vici \
        --enable-openssl --enable-random --enable-nonce --enable-kdf --enable-ml \
        --enable-pem --enable-pkcs1 --enable-pkcs8 --enable-x509 --enable-pubkey \
        --enable-constraints --enable-socket-default --enable-kernel-netlink \
        --enable-kernel-libipsec --enable-save-keys
    make -j"$jobs"
    make install
    # make installs libstrongswan's headers only, and a bus listener needs libcharon's.
    cp config.h "$prefix/include/strongswan/"
    (cd src/libcharon && find . -name '*.h' -exec cp --parents -t "$prefix/include/strongswan" {} +)
    mkdir -p "$prefix/lib/python"
    cp -r src/libcharon/plugins/vici/python/vici "$prefix/lib/python/"

    # One compiler command for all that we build against this daemon, the tests' code too.
    cat >"$prefix/bin/strongswan-cc" <<EOF
#!/bin/sh
exec cc $cflags $own_cflags -fPIC -Wall -Wextra -Wno-unused-parameter -Wno-format \\
    -Wno-missing-field-initializers -isystem "$prefix/include/strongswan" \\
    -isystem "$prefix/include" -include config.h "\$@" \\
    -L"$prefix/lib" -L"$prefix/lib/ipsec" -Wl,-rpath,"$prefix/lib/ipsec" -lstrongswan
EOF
    chmod +x "$prefix/bin/strongswan-cc"
}

plugins() {
    cd "$context"
    installed=$prefix/lib/ipsec/plugins/libstrongswan
    "$prefix/bin/strongswan-cc" -shared plugins/sa-trace/*.c -o "$installed-sa-trace.so" \
        -lcharon -lcrypto -ldl
    "$prefix/bin/strongswan-cc" -shared plugins/slow-cpu/*.c -o "$installed-slow-cpu.so" -lcharon
    if [ "$variant" != stock ]; then
        "$prefix/bin/strongswan-cc" -shared -Igenerated plugins/oqs/*.c -o "$installed-oqs.so" \
            -loqs -lcrypto
        for plugin in ascon toolbox; do
            "$prefix/bin/strongswan-cc" -shared plugins/$plugin/*.c -o "$installed-$plugin.so"
        done
    fi
}

running=""
finish() {
    failed=0
    for job in $running; do wait "$job" || failed=1; done
    running=""
    return $failed
}

for stage in "$@"; do
    case $stage in
    liboqs) liboqs & ;;
    strongswan) strongswan & ;;
    plugins) finish; plugins & ;;
    *) echo "build.sh: unknown stage $stage" >&2 && exit 2 ;;
    esac
    running="$running $!"
done
finish
